import { css } from "lit";

export const fleetStyles = css`
  :host { height: 40rem; }
  /* A container has no width of its own. This asks for one, and can shrink to nothing. */
  :host::before { content: ""; display: grid; grid-template-columns: minmax(0, 72rem); }
  .frame { display: flex; flex-direction: column; height: 100%; container-type: size; }
  .frame > :not(.panes) { flex: none; }
  .frame > .notice { padding-inline: 13px; border-radius: 0; }
  .incident { gap: 2px; }
  .disconnected .tiles, .disconnected .panes { filter: saturate(0.25); }

  .tiles { display: flex; gap: 8px; padding: 14px 16px 6px; overflow-x: auto; scrollbar-width: none; }
  .tiles button { display: grid; flex: 1 0 auto; min-width: 5.5rem; height: auto; padding: 5px 12px; border-color: var(--_rc-border); text-align: start; }
  .tiles b { color: var(--_rc-tone, var(--_rc-text)); font-size: 22px; font-weight: 650; line-height: 1.25; }
  .tiles small { font-size: 11px; font-weight: 400; }
  .tiles span { font-size: 12px; }
  .tiles .bad { background: color-mix(in srgb, var(--_rc-bad) 7%, var(--_rc-background)); }
  .tiles [aria-pressed="true"] { border-color: var(--_rc-accent); box-shadow: inset 0 0 0 1px var(--_rc-accent); }

  .tabs { display: flex; align-items: center; gap: 0 20px; padding: 0 16px; overflow-x: auto; scrollbar-width: none; box-shadow: inset 0 -1px var(--_rc-border); }
  .tabs button {
    display: flex; align-items: center; gap: 8px; height: 38px; padding: 0; font-weight: 600;
    color: var(--_rc-muted); background: none; border: solid transparent; border-width: 0 0 2px; border-radius: 0;
  }
  .tabs button:hover { color: var(--_rc-text); }
  .tabs [aria-current="true"] { color: var(--_rc-text); border-color: var(--_rc-accent); }

  .panes { display: grid; flex: 1; grid-template: minmax(0, 1fr) / minmax(0, 1fr); min-height: 0; }
  .list { position: relative; display: flex; flex-direction: column; container: list / inline-size; }
  .scroll { position: relative; overflow-y: auto; }
  .page { max-width: 90rem; padding: 10px 16px 16px; }
  aside { grid-area: 1 / 2; width: 440px; overflow-y: auto; border-inline-start: 1px solid var(--_rc-border); }

  .toolbar { padding: 10px 16px; border-bottom: 1px solid var(--_rc-border); }
  .toolbar input { flex: 1 1 10rem; max-width: 20rem; }
  .toolbar .label { flex: 0 1 11.5em; }
  .unfold, .narrow { display: none; }
  .toolbar select { width: 7.5em; padding: 0 4px; color: var(--_rc-muted); }
  .toolbar .set { color: var(--_rc-text); border-color: var(--_rc-accent); }
  rollcall-table { flex: 1; }
  .selection { display: grid; flex: none; gap: 8px; max-height: 80%; margin-top: auto; overflow-y: auto; }
  .selection:has(p, button) { padding: 8px 16px; border-top: 1px solid var(--_rc-border); }

  .blank { display: grid; gap: 10px; width: min(100%, 34rem); margin: 0 auto; padding: min(12cqh, 80px) 16px 16px; }
  p.blank { display: block; text-align: center; }
  .blank input { flex: 1; }
  .blank pre { background: var(--_rc-shade); white-space: pre-wrap; overflow-wrap: anywhere; user-select: all; }

  @container list (width < 900px) {
    .unfold { display: block; }
    .toolbar [type="search"] { max-width: none; }
    .unfold[aria-expanded="false"] ~ :is(select, .label):not(.set) { display: none; }
    .toolbar :is(select, .label) { flex: 1 1 6rem; }
  }
  @container (width < 860px) {
    aside { grid-area: 1 / 1; width: auto; border: 0; }
    .list { grid-area: 1 / 1; }
    .list:has(+ aside) { visibility: hidden; }
    .frame:has(aside) :is(.incident, .tiles) { display: none; }
  }
  @container (width < 620px) {
    .tiles { gap: 6px; padding: 10px 16px 2px; }
    .tiles button { width: auto; min-width: 4.25rem; padding: 4px 10px; }
    .tiles b { font-size: 17px; }
    .wide, .tabs .tag:not(.warn) { display: none; }
    .narrow { display: inline; }
    .tabs { column-gap: 11px; }
    .tabs button { gap: 4px; font-size: 12px; }
    .tabs .tag { width: 6px; height: 6px; padding: 0; font-size: 0; background: var(--_rc-tone); }
    .tabs .badge { gap: 0; font-size: 0; }
    .toolbar input { font-size: 16px; }
  }
`;
