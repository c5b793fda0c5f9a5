import { css } from "lit";

/** The theme, and the look of the pieces in parts.ts and of plain controls. */
export const shared = css`
  :host {
    --background: var(--rollcall-background, light-dark(#fff, #14181f));
    --text: var(--rollcall-text, light-dark(#1b2230, #e3e8f0));
    --muted: var(--rollcall-muted, light-dark(#586274, #9aa5b8));
    --border: var(--rollcall-border, light-dark(#dfe3ea, #2b323f));
    --accent: var(--rollcall-accent, light-dark(#2456c9, #85adff));
    --good: var(--rollcall-alive, light-dark(#11703f, #56c98d));
    --bad: var(--rollcall-lost, light-dark(#b8231d, #ff8a82));
    --warn: var(--rollcall-warning, light-dark(#855400, #e9b44c));
    --radius: var(--rollcall-radius, 6px);
    --mono: var(--rollcall-font-mono, ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace);
    --shade: color-mix(in srgb, var(--text) 4%, var(--background));
    display: block;
    color: var(--text);
    background: var(--background);
    font: 13px/1.45 var(--rollcall-font, system-ui, sans-serif);
    font-variant-numeric: tabular-nums;
    text-align: start;
  }
  :host([hidden]) { display: none; }
  :host(:state(light)) { color-scheme: light; }
  :host(:state(dark)) { color-scheme: dark; }

  * { box-sizing: border-box; min-width: 0; }
  h2, h3, p, ol, ul, dl, dd, pre { margin: 0; padding: 0; }
  ol, ul { list-style: none; }
  h2 { font-size: 16px; font-weight: 650; }
  h3 { color: var(--muted); font-size: 11px; font-weight: 650; letter-spacing: 0.05em; text-transform: uppercase; }
  h2, p, dd, li { overflow-wrap: anywhere; }
  code, pre { font: 12px/1.5 var(--mono); }
  section { display: grid; gap: 8px; align-content: start; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: -1px; }

  .good { --tone: var(--good); }
  .bad { --tone: var(--bad); }
  .warn { --tone: var(--warn); }
  .info { --tone: var(--accent); }
  .off { --tone: var(--muted); }
  .muted { color: var(--muted); }
  .line { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 8px; }
  .end { margin-inline-start: auto; }
  .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

  button, input, select {
    height: 30px; padding: 0 10px; color: inherit; background: var(--background); font: inherit;
    border: 1px solid color-mix(in srgb, var(--muted) 25%, var(--border)); border-radius: var(--radius);
  }
  input::placeholder { color: var(--muted); }
  button { flex: none; cursor: pointer; white-space: nowrap; }
  button:hover { background: var(--shade); }
  button:disabled { cursor: default; opacity: 0.55; }
  button.solid { color: var(--background); background: var(--tone); border-color: var(--tone); font-weight: 600; }
  button.link { height: auto; padding: 0; color: var(--accent); background: none; border: 0; text-align: start; }
  button.link:hover { text-decoration: underline; }
  button.quiet { border-color: transparent; color: var(--muted); }
  button.quiet[aria-pressed="true"] { color: var(--text); background: var(--shade); border-color: var(--border); }

  .badge { display: inline-flex; flex: none; align-items: center; gap: 6px; color: var(--tone); font-size: 11px; font-weight: 650; letter-spacing: 0.03em; }
  .badge::before { content: ""; flex: none; box-sizing: border-box; width: 8px; height: 8px; border: 4px solid; border-radius: 50%; }
  .badge.bad::before { border-radius: 1px; rotate: 45deg; }
  .badge.off::before, .badge.warn::before { border-width: 2px; }

  .tag {
    flex: none; max-width: 100%; padding: 1px 6px; border-radius: 4px; font-size: 11px; color: var(--tone, var(--muted));
    background: color-mix(in srgb, var(--tone, var(--muted)) 10%, var(--background));
  }
  .notice {
    padding: 8px 12px; border-radius: var(--radius); border-inline-start: 3px solid var(--tone);
    background: color-mix(in srgb, var(--tone) 9%, var(--background));
  }
  .card { display: grid; gap: 4px; padding: 10px 12px; border: 1px solid var(--border); border-radius: var(--radius); }

  .slots { display: inline-flex; align-items: center; gap: 8px; white-space: nowrap; }
  .meter { display: flex; flex: none; width: 44px; height: 6px; overflow: hidden; border-radius: 3px; background: var(--border); }
  .meter > span { background: var(--tone, var(--accent)); }

  .events li { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 10px; padding: 5px 0; border-bottom: 1px solid var(--border); }
  .events li:last-child { border: 0; }
  .events time { flex: 0 0 9.3em; font-size: 12px; white-space: nowrap; }
  .events .kind { flex: 0 0 7.6em; }
  .events .link { flex: 0 1 15em; overflow: hidden; text-overflow: ellipsis; }
  .events .what { flex: 1 1 10em; }
`;
