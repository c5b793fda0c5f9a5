import { css } from "lit";

/**
 * The theme, and the look of the pieces in parts.ts and of plain controls.
 * Variables cross the shadow boundary both ways, so private ones start with --_rc-.
 */
export const shared = css`
  :host {
    --_rc-background: var(--rollcall-background, light-dark(#fff, #14181f));
    --_rc-text: var(--rollcall-text, light-dark(#1b2230, #e3e8f0));
    --_rc-muted: var(--rollcall-muted, light-dark(#586274, #9aa5b8));
    --_rc-border: var(--rollcall-border, light-dark(#dfe3ea, #2b323f));
    --_rc-accent: var(--rollcall-accent, light-dark(#2456c9, #85adff));
    --_rc-good: var(--rollcall-alive, light-dark(#11703f, #56c98d));
    --_rc-bad: var(--rollcall-lost, light-dark(#b8231d, #ff8a82));
    --_rc-warn: var(--rollcall-warning, light-dark(#855400, #e9b44c));
    --_rc-radius: var(--rollcall-radius, 6px);
    --_rc-mono: var(--rollcall-font-mono, ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace);
    --_rc-shade: color-mix(in srgb, var(--_rc-text) 4%, var(--_rc-background));
    display: block;
    color: var(--_rc-text);
    background: var(--_rc-background);
    font: 13px/1.45 var(--rollcall-font, system-ui, sans-serif);
    font-variant-numeric: tabular-nums;
    text-align: start;
  }
  :host([hidden]) { display: none !important; }
  :host(:state(light)) { color-scheme: light; }
  :host(:state(dark)) { color-scheme: dark; }

  * { box-sizing: border-box; min-width: 0; }
  h2, h3, p, ol, ul, dl, dd, pre { margin: 0; padding: 0; }
  ol, ul { list-style: none; }
  h2 { font-size: 16px; font-weight: 650; }
  h3 { color: var(--_rc-muted); font-size: 11px; font-weight: 650; letter-spacing: 0.05em; text-transform: uppercase; }
  h2, p, dd, li { overflow-wrap: anywhere; }
  code, pre { font: 12px/1.5 var(--_rc-mono); }
  section { display: grid; gap: 8px; align-content: start; }
  :focus-visible { outline: 2px solid var(--_rc-accent); outline-offset: -1px; }

  .good { --_rc-tone: var(--_rc-good); }
  .bad { --_rc-tone: var(--_rc-bad); }
  .warn { --_rc-tone: var(--_rc-warn); }
  .info { --_rc-tone: var(--_rc-accent); }
  .off { --_rc-tone: var(--_rc-muted); }
  .muted { color: var(--_rc-muted); }
  .line { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 8px; }
  .end { margin-inline-start: auto; }
  .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

  button, input, select {
    height: 30px; padding: 0 10px; color: inherit; background: var(--_rc-background); font: inherit;
    border: 1px solid color-mix(in srgb, var(--_rc-muted) 25%, var(--_rc-border)); border-radius: var(--_rc-radius);
  }
  input::placeholder { color: var(--_rc-muted); }
  button { flex: none; cursor: pointer; white-space: nowrap; }
  button:hover { background: var(--_rc-shade); }
  button.solid { color: var(--_rc-background); background: var(--_rc-tone); border-color: var(--_rc-tone); font-weight: 600; }
  button.link { height: auto; padding: 0; color: var(--_rc-accent); background: none; border: 0; text-align: start; }
  button.link:hover { text-decoration: underline; }
  button.quiet { border-color: transparent; color: var(--_rc-muted); }
  button.quiet[aria-pressed="true"] { color: var(--_rc-text); background: var(--_rc-shade); border-color: var(--_rc-border); }

  .badge { display: inline-flex; flex: none; align-items: center; gap: 6px; color: var(--_rc-tone); font-size: 11px; font-weight: 650; letter-spacing: 0.03em; }
  .badge::before { content: ""; flex: none; box-sizing: border-box; width: 8px; height: 8px; border: 4px solid; border-radius: 50%; }
  .badge.bad::before { border-radius: 1px; rotate: 45deg; }
  .badge.off::before, .badge.warn::before { border-width: 2px; }

  .tag {
    flex: none; max-width: 100%; padding: 1px 6px; border-radius: 4px; font-size: 11px; color: var(--_rc-tone, var(--_rc-muted));
    background: color-mix(in srgb, var(--_rc-tone, var(--_rc-muted)) 10%, var(--_rc-background));
  }
  .notice {
    padding: 8px 12px; border-radius: var(--_rc-radius); border-inline-start: 3px solid var(--_rc-tone);
    background: color-mix(in srgb, var(--_rc-tone) 9%, var(--_rc-background));
  }
  .card { display: grid; gap: 4px; padding: 10px 12px; border: 1px solid var(--_rc-border); border-radius: var(--_rc-radius); }

  .names { overflow-wrap: anywhere; }
  summary { color: var(--_rc-accent); cursor: pointer; }

  .slots { display: inline-flex; align-items: center; gap: 8px; white-space: nowrap; }
  .meter { display: flex; flex: none; width: 44px; height: 6px; overflow: hidden; border-radius: 3px; background: var(--_rc-border); }
  .meter > span { background: var(--_rc-tone, var(--_rc-accent)); }
`;
