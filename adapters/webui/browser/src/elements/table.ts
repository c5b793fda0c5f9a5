import { css, html, LitElement, nothing, type PropertyValues } from "lit";
import { property, query, state } from "lit/decorators.js";
import { live } from "lit/directives/live.js";
import { repeat } from "lit/directives/repeat.js";
import type { Row } from "../client/types.ts";
import { labelText } from "../client/view.ts";
import { ago, badge, labelTags, slots } from "./parts.ts";
import { leastRowHeight, lineHeight, rowAt, rowTops } from "./row-layout.ts";
import { shared } from "./styles.ts";
import { frontend, literal, number, reasonNames, sources } from "./words.ts";

const overscan = 8;
/** Bounds the rows in the DOM, even if a page gives the table no height limit. */
const mostRows = 200;
/** In a table narrower than this, a row has its reason on a second line. */
const narrow = 620;

const columns = [
  { key: "status", title: "Status", sorts: true },
  { key: "authority", title: "Worker", sorts: true },
  { key: "since", title: "Since", sorts: true },
  { key: "apps", title: "Apps", sorts: true },
  { key: "load", title: "Slots", sorts: true },
  { key: "version", title: "Version", sorts: true },
  { key: "labels", title: "Labels", sorts: true },
  { key: "host", title: "Host", sorts: true },
  { key: "frontend", title: "Ports or domain", sorts: false },
  { key: "protocol", title: "Protocol", sorts: true },
  { key: "source", title: "Source", sorts: false },
];

const warningNames = {
  PORT_OVERLAP: "ports overlap", SPEC_DISAGREEMENT: "specs differ", UNREACHABLE: "probe fails", FLAPPING: "flapping", STRANDED_APPS: "stranded apps",
};

function tagsOf(row: Row, held: ReadonlySet<string>): { text: string; tone: string }[] {
  return [
    row.lostUnexpectedly && { text: "unexpected", tone: "bad" },
    row.archived && { text: "archived", tone: "" },
    row.nodes > 1 && { text: `${row.nodes} instances`, tone: "" },
    row.cordoned && { text: "cordoned", tone: "info" },
    held.has(row.authority) && { text: "held", tone: "warn" },
    ...row.warnings.map(({ code }) => ({ text: warningNames[code], tone: "warn" })),
  ].filter((tag) => tag !== false);
}

/** The fleet element's table. Only the visible rows are in the DOM. Not for use on its own. */
export class RollcallTable extends LitElement {
  @property({ attribute: false }) rows: readonly Row[] = [];
  @property({ attribute: false }) held?: readonly string[];
  @property({ attribute: false }) sort = { key: "", descending: false };
  @property({ attribute: false }) selected = "";
  /** Without it, rows cannot be checked. */
  @property({ attribute: false }) checked?: ReadonlySet<string>;
  @property({ attribute: false }) attached = false;
  @property({ attribute: false }) now = 0;
  @property({ attribute: false }) onCheck?: (checked: ReadonlySet<string>) => void;
  @property({ attribute: false }) onSort?: (sort: string) => void;
  @property({ attribute: false }) onOpen?: (authority: string) => void;

  /** The authority that the keyboard is on, so that it stays put when rows move. */
  @state() private active = "";
  @state() private first = 0;
  @state() private pageSize = 0;
  @state() private nameWidth = Infinity;
  @query("[role=grid]") private grid!: HTMLElement;

  #held = new Set<string>();
  #tops = [0];
  /** The row whose box was last clicked, from which Shift extends. */
  #anchor = "";
  #resizes = new ResizeObserver(() => this.#measure());

  #measure(): void {
    this.pageSize = Math.min(mostRows, Math.floor(this.clientHeight / leastRowHeight));
    this.nameWidth = this.renderRoot.querySelector(".head .authority")?.clientWidth || Infinity;
  }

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
    if (changed.has("held")) this.#held = new Set(this.held);
    if (["rows", "held", "nameWidth"].some((name) => changed.has(name))) {
      const cells = this.rows.map((row) => ({ name: literal(row.authority), tags: tagsOf(row, this.#held).map(({ text }) => text) }));
      this.#tops = rowTops(cells, this.nameWidth, getComputedStyle(this).fontFamily, this.clientWidth < narrow ? 2 : 1);
    }
  }

  protected override updated(changed: PropertyValues): void {
    // Columns come and go with these, and the name's takes what is left.
    if (changed.has("attached") || changed.has("checked")) this.#measure();
  }

  #check(rows: readonly Row[], on: boolean): void {
    const checked = new Set(this.checked);
    for (const { authority } of rows) checked[on ? "add" : "delete"](authority);
    this.onCheck?.(checked);
  }

  #toggle(index: number, extend: boolean): void {
    const { authority } = this.rows[index]!;
    const anchor = extend ? this.rows.findIndex((row) => row.authority === this.#anchor) : -1;
    const from = anchor < 0 ? index : anchor;
    this.#anchor = this.active = authority;
    this.#check(this.rows.slice(Math.min(from, index), Math.max(from, index) + 1), !this.checked?.has(authority));
  }

  get #activeIndex(): number {
    const index = this.rows.findIndex((row) => row.authority === this.active);
    return index < 0 ? Math.min(this.first, this.rows.length - 1) : index;
  }

  #onKey(event: KeyboardEvent): void {
    if (event.target !== this.grid || event.altKey || event.metaKey || (event.ctrlKey && event.key.length === 1)) return;
    const at = this.#activeIndex;
    const targets: Record<string, number> = {
      ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + this.pageSize, PageUp: at - this.pageSize,
      Home: 0, End: Infinity, Enter: at, " ": at, x: at, X: at,
    };
    const index = Math.max(0, Math.min(this.rows.length - 1, targets[event.key] ?? NaN));
    const row = this.rows[index];
    if (!row) return;
    event.preventDefault();
    this.active = row.authority;
    // The header covers one row's height.
    const lowest = this.#tops[index + 1]! + leastRowHeight - this.grid.clientHeight;
    this.grid.scrollTop = Math.min(this.#tops[index]!, Math.max(this.grid.scrollTop, lowest));
    if (event.key === "Enter" || event.key === " ") this.onOpen?.(row.authority);
    if (event.key.toLowerCase() === "x") this.#toggle(index, event.shiftKey);
  }

  protected override render() {
    const start = this.#start;
    const visible = this.visible;
    const active = this.#activeIndex;
    return html`<div role="grid" tabindex="0" aria-label="Workers" aria-rowcount=${this.rows.length + 1}
      aria-activedescendant=${visible[active - start] ? `row-${active}` : nothing}
      @scroll=${() => (this.first = rowAt(this.#tops, this.grid.scrollTop))} @keydown=${this.#onKey}>
      <div role="row" class="head" aria-rowindex="1">
        ${this.checked ? this.#renderCheckAll(this.checked) : nothing}
        ${columns.filter(({ key }) => key !== "apps" || this.attached).map((column) => this.#renderHeader(column))}
      </div>
      <div role="rowgroup" .style=${`height:${this.#tops.at(-1)}px;padding-top:${this.#tops[start]}px`}>
        ${repeat(visible, (row) => row.authority, (row, i) => this.#renderRow(row, start + i, start + i === active))}
      </div>
    </div>`;
  }

  #renderCheckAll(checked: ReadonlySet<string>) {
    const n = checked.size && this.rows.filter((row) => checked.has(row.authority)).length;
    return html`<div role="columnheader" class="check">
      <input type="checkbox" aria-label="Select all" .checked=${live(n === this.rows.length)} .indeterminate=${live(n > 0 && n < this.rows.length)}
        @click=${() => this.#check(this.rows, n < this.rows.length)}>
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
    const toggle = (event: MouseEvent) => {
      event.stopPropagation();
      this.#toggle(index, event.shiftKey);
    };
    return html`<div role="row" id="row-${index}" class="${row.status} ${row.lostUnexpectedly ? "unexpected" : ""} ${active ? "active" : ""}" aria-rowindex=${index + 2}
      aria-selected=${row.authority === this.selected} .style=${`height:${this.#tops[index + 1]! - this.#tops[index]!}px`} @click=${() => this.onOpen?.(row.authority)}>
      ${this.checked ? html`<div role="gridcell" class="check" @click=${toggle}>
        <input type="checkbox" tabindex="-1" aria-label="Select ${literal(row.authority)}" .checked=${live(this.checked.has(row.authority))}>
      </div>` : nothing}
      <div role="gridcell" class="status">${badge(row.status)}</div>
      <div role="gridcell" class="authority">
        <span class="name">${literal(row.authority)}</span>
        ${tagsOf(row, this.#held).map(({ text, tone }) => html`<span class="tag ${tone}">${text}</span>`)}
      </div>
      <div role="gridcell" class="since">
        ${row.statusChangedAt ? ago(row.statusChangedAt, this.now, "") : "–"}
        <span class="reason muted">${row.statusReason && reasonNames[row.statusReason]}</span>
      </div>
      ${this.attached ? html`<div role="gridcell" class="apps ${row.apps?.count ? "" : "muted"}">${row.apps ? number(row.apps.count) : "–"}</div>` : nothing}
      <div role="gridcell" class="load">${slots(row)}</div>
      <div role="gridcell" class="version" title=${literal(row.version ?? "")}>${literal(row.version ?? "–")}</div>
      <div role="gridcell" class="labels" title=${literal(row.labels.map(labelText).join("\n"))}>${labelTags(row.labels)}</div>
      <div role="gridcell" class="host" title=${literal(row.hostname)}><code>${literal(row.hostname)}</code></div>
      <div role="gridcell" class="frontend" title=${frontend(row)}><code>${frontend(row)}</code></div>
      <div role="gridcell" class="protocol">${row.protocol}</div>
      <div role="gridcell" class="source">${sources(row)}</div>
    </div>`;
  }

  static override styles = [shared, css`
    :host { container-type: size; }
    [role="grid"] { height: 100%; overflow: hidden auto; overflow-anchor: none; scrollbar-gutter: stable; outline: none; }
    [role="row"] { display: flex; align-items: center; gap: 12px; height: ${leastRowHeight}px; padding: 0 16px; border-bottom: 1px solid var(--_rc-border); }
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

    .check { flex: none; align-self: stretch; display: flex; align-items: center; margin: 0 -8px; padding: 0 8px; }
    .check input { width: 15px; height: 15px; margin: 0; accent-color: var(--_rc-accent); cursor: pointer; }
    .status { flex: 0 0 96px; }
    [role="row"] > .status { overflow: visible; }
    .authority { flex: 3 1 190px; display: flex; flex-wrap: wrap; align-items: center; gap: 0 6px; line-height: ${lineHeight}px; }
    .name { font-weight: 600; font-variant-numeric: normal; white-space: normal; line-break: anywhere; }
    .authority .tag { line-height: ${lineHeight - 3}px; margin-block: 0.5px; }
    .since { flex: 0 0 164px; }
    .since time { display: inline-block; min-width: 2.2em; }
    .apps { flex: 0 0 48px; }
    .LOST .apps:not(.muted) { color: var(--_rc-bad); font-weight: 650; }
    .load { flex: 0 0 124px; }
    .version { flex: 0 0 68px; }
    .labels { flex: 3 1 165px; }
    .host, .frontend { flex: 2 1 110px; }
    .labels .tag { margin-inline-end: 4px; }
    .protocol { flex: 0 0 72px; }
    .source { flex: 0 0 84px; }

    @container (width < 1500px) { .frontend { display: none; } }
    @container (width < 1340px) { .protocol { display: none; } }
    @container (width < 1240px) { .source { display: none; } }
    @container (width < 1100px) { .host { display: none; } }
    @container (width < 960px) { .load { display: none; } }
    @container (width < 800px) { .labels { display: none; } }
    @container (width < 700px) { .version { display: none; } }
    @container (width < ${narrow}px) {
      [role="row"] { gap: 8px; }
      .status { flex-basis: 54px; }
      .head .status { font-size: 11px; }
      .TERMINATED .badge { font-size: 0; }
      .since { flex-basis: 84px; line-height: 15px; }
      .reason { display: block; font-size: 12px; white-space: normal; }
      .apps { flex-basis: 34px; }
    }
  `];
}
