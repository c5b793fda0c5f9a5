import { css, html, LitElement, nothing, type PropertyValues } from "lit";
import { property, query, state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import type { Row } from "../client/types.ts";
import { ago, badge, slots, unexpected } from "./parts.ts";
import { shared } from "./styles.ts";
import { frontend, literal, reasonNames, sources } from "./words.ts";

const rowHeight = 34;
const overscan = 8;
/** Bounds the rows in the DOM, even if a page gives the table no height limit. */
const mostRows = 200;

const columns = [
  { key: "status", title: "Status", sorts: true },
  { key: "authority", title: "Worker", sorts: true },
  { key: "since", title: "Since", sorts: true },
  { key: "host", title: "Host", sorts: true },
  { key: "frontend", title: "Ports or domain", sorts: false },
  { key: "protocol", title: "Protocol", sorts: true },
  { key: "source", title: "Source", sorts: false },
  { key: "load", title: "Slots", sorts: true },
];

const warningNames = {
  PORT_OVERLAP: "ports overlap", SPEC_DISAGREEMENT: "specs differ", UNREACHABLE: "probe fails", FLAPPING: "flapping", STRANDED_APPS: "stranded apps",
};

/** The fleet element's table. Only the visible rows are in the DOM. Not for use on its own. */
export class RollcallTable extends LitElement {
  @property({ attribute: false }) rows: readonly Row[] = [];
  @property({ attribute: false }) held: readonly string[] = [];
  @property({ attribute: false }) sort = { key: "", descending: false };
  @property({ attribute: false }) selected = "";
  @property({ attribute: false }) now = 0;
  @property({ attribute: false }) onSort?: (sort: string) => void;
  @property({ attribute: false }) onOpen?: (authority: string) => void;

  /** The authority that the keyboard is on, so that it stays put when rows move. */
  @state() private active = "";
  @state() private first = 0;
  @state() private pageSize = 0;
  @query("[role=grid]") private grid!: HTMLElement;

  #resizes = new ResizeObserver(() => (this.pageSize = Math.min(mostRows, Math.floor(this.clientHeight / rowHeight))));

  /** The rows that are rendered. */
  get visible(): readonly Row[] {
    return this.rows.slice(this.#start, this.#start + this.pageSize + 2 * overscan);
  }

  get #start(): number {
    return Math.max(0, Math.min(this.first, this.rows.length - this.pageSize) - overscan);
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.#resizes.observe(this);
    // A scroller that left the document is back at its top.
    this.first = 0;
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#resizes.disconnect();
  }

  override focus(): void {
    this.grid.focus();
  }

  rewind(): void {
    this.active = "";
    this.grid?.scrollTo({ top: 0 });
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("selected") && this.selected) this.active = this.selected;
  }

  get #activeIndex(): number {
    const index = this.rows.findIndex((row) => row.authority === this.active);
    return index < 0 ? Math.min(this.first, this.rows.length - 1) : index;
  }

  #onKey(event: KeyboardEvent): void {
    if (event.target !== this.grid || event.altKey || event.metaKey) return;
    const at = this.#activeIndex;
    const targets: Record<string, number> = {
      ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + this.pageSize, PageUp: at - this.pageSize,
      Home: 0, End: Infinity, Enter: at, " ": at,
    };
    const index = Math.max(0, Math.min(this.rows.length - 1, targets[event.key] ?? NaN));
    const row = this.rows[index];
    if (!row) return;
    event.preventDefault();
    this.active = row.authority;
    // The header covers one row's height.
    const lowest = (index + 2) * rowHeight - this.grid.clientHeight;
    this.grid.scrollTop = Math.min(index * rowHeight, Math.max(this.grid.scrollTop, lowest));
    if (event.key === "Enter" || event.key === " ") this.onOpen?.(row.authority);
  }

  protected override render() {
    const start = this.#start;
    const visible = this.visible;
    const active = this.#activeIndex;
    return html`<div role="grid" tabindex="0" aria-label="Workers" aria-rowcount=${this.rows.length + 1}
      aria-activedescendant=${visible[active - start] ? `row-${active}` : nothing}
      @scroll=${() => (this.first = Math.floor(this.grid.scrollTop / rowHeight))} @keydown=${this.#onKey}>
      <div role="row" class="head" aria-rowindex="1">${columns.map((column) => this.#renderHeader(column))}</div>
      <div role="rowgroup" .style=${`height:${this.rows.length * rowHeight}px;padding-top:${start * rowHeight}px`}>
        ${repeat(visible, (row) => row.authority, (row, i) => this.#renderRow(row, start + i, start + i === active))}
      </div>
    </div>`;
  }

  #renderHeader({ key, title, sorts }: (typeof columns)[number]) {
    const sorted = this.sort.key === key;
    const reversed = sorted && !this.sort.descending ? "-" : "";
    return html`<div role="columnheader" class=${key} aria-sort=${sorted ? (this.sort.descending ? "descending" : "ascending") : nothing}>
      ${sorts ? html`<button @click=${() => this.onSort?.(reversed + key)}>${title}</button>` : title}
    </div>`;
  }

  #renderRow(row: Row, index: number, active: boolean) {
    return html`<div role="row" id="row-${index}" class="${row.status} ${row.lostUnexpectedly ? "unexpected" : ""} ${active ? "active" : ""}" aria-rowindex=${index + 2}
      aria-selected=${row.authority === this.selected} @click=${() => this.onOpen?.(row.authority)}>
      <div role="gridcell" class="status">${badge(row.status)}</div>
      <div role="gridcell" class="authority">
        <span class="name" title=${literal(row.authority)}>${literal(row.authority)}</span>
        ${row.lostUnexpectedly ? unexpected : nothing}
        ${row.nodes > 1 ? html`<span class="tag" title="Live instances">×${row.nodes}</span>` : nothing}
        ${row.cordoned ? html`<span class="tag info">cordoned</span>` : nothing}
        ${this.held.includes(row.authority) ? html`<span class="tag warn">held</span>` : nothing}
        ${row.warnings.map(({ code }) => html`<span class="tag warn">${warningNames[code]}</span>`)}
      </div>
      <div role="gridcell" class="since">
        ${row.statusChangedAt ? ago(row.statusChangedAt, this.now, "") : "–"}
        <span class="reason muted">${row.statusReason && reasonNames[row.statusReason]}</span>
      </div>
      <div role="gridcell" class="host" title=${literal(row.hostname)}><code>${literal(row.hostname)}</code></div>
      <div role="gridcell" class="frontend" title=${frontend(row)}><code>${frontend(row)}</code></div>
      <div role="gridcell" class="protocol">${row.protocol}</div>
      <div role="gridcell" class="source">${sources(row)}</div>
      <div role="gridcell" class="load">${slots(row)}</div>
    </div>`;
  }

  static override styles = [shared, css`
    :host { container-type: size; }
    [role="grid"] { height: 100%; overflow: hidden auto; overflow-anchor: none; outline: none; }
    [role="row"] { display: flex; align-items: center; gap: 12px; height: ${rowHeight}px; padding: 0 16px; border-bottom: 1px solid var(--_rc-border); }
    [role="row"] > div { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

    .head { position: sticky; top: 0; z-index: 1; color: var(--_rc-muted); background: var(--_rc-shade); font-size: 12px; font-weight: 600; }
    .head button { padding: 0; border: 0; background: none; }
    .head button:hover, [aria-sort] { color: var(--_rc-text); }
    [aria-sort] button::after { content: " ↑" / ""; }
    [aria-sort="descending"] button::after { content: " ↓" / ""; }

    [aria-selected] { cursor: pointer; }
    .unexpected { background: color-mix(in srgb, var(--_rc-bad) 5%, var(--_rc-background)); }
    .TERMINATED { color: var(--_rc-muted); }
    [aria-selected]:hover { background: var(--_rc-shade); }
    [aria-selected="true"], [aria-selected="true"]:hover {
      background: color-mix(in srgb, var(--_rc-accent) 10%, var(--_rc-background)); box-shadow: inset 3px 0 var(--_rc-accent);
    }
    [role="grid"]:focus-visible .active { outline: 2px solid var(--_rc-accent); outline-offset: -2px; }

    .status { flex: 0 0 100px; }
    [role="row"] > .status { overflow: visible; }
    .authority { flex: 3 1 200px; display: flex; align-items: center; gap: 6px; }
    .name { overflow: hidden; text-overflow: ellipsis; font-weight: 600; }
    .name:not(:only-child) { flex: none; max-width: 75%; }
    .tag { flex: 0 1 auto; overflow: hidden; text-overflow: ellipsis; }
    .since { flex: 0 0 168px; }
    .since time { display: inline-block; min-width: 2.2em; }
    .host, .frontend { flex: 2 1 150px; }
    .protocol { flex: 0 0 72px; }
    .source { flex: 0 0 96px; }
    .load { flex: 0 0 124px; }

    @container (width < 1120px) { .frontend, .protocol { display: none; } }
    @container (width < 880px) { .source { display: none; } }
    @container (width < 780px) { .host { display: none; } }
    @container (width < 620px) { .reason, .load { display: none; } .since { flex-basis: 48px; } }
  `];
}
