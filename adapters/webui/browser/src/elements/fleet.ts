import { html, nothing, type PropertyValues } from "lit";
import { property, query } from "lit/decorators.js";
import { live } from "lit/directives/live.js";
import { Feed } from "../client/feed.ts";
import { keptEvents, Roster } from "../client/roster.ts";
import type { Session } from "../client/session.ts";
import { type Discovery, DiscoverySource, type Row } from "../client/types.ts";
import { arrange, formatView, groups, parseView, sortOf, type View } from "../client/view.ts";
import { every } from "../client/wait.ts";
import { fleetStyles } from "./fleet-styles.ts";
import { LiveElement } from "./live-element.ts";
import { badge, eventList } from "./parts.ts";
import { shared } from "./styles.ts";
import type { RollcallTable } from "./table.ts";
import { count, doubts, number, sourceName } from "./words.ts";

// Slot use and warnings change without an event.
const visibleInterval = 5000;
const sweepInterval = 120_000;

const tiles = [
  { show: "", title: "Workers", tone: "" },
  { show: "alive", title: "Alive", tone: "good" },
  { show: "lost", title: "Lost", tone: "bad" },
  { show: "available", title: "Can take an app", tone: "" },
  { show: "cordoned", title: "Cordoned", tone: "info" },
  { show: "warnings", title: "Warnings", tone: "warn" },
  { show: "terminated", title: "Terminated", tone: "" },
];

const menus = {
  source: {
    ...Object.fromEntries(Object.values(DiscoverySource).map((source) => [source.toLowerCase(), sourceName(source)])),
    direct: "Direct",
    "direct-only": "Direct only",
  },
  protocol: { http: "HTTP", http2: "HTTP2", grpc: "GRPC", tcp: "TCP", preopen: "PREOPEN", vnc: "VNC", rdp: "RDP" },
  mode: { port: "Port", wildcard_domain: "Wildcard domain" },
  traffic: { interactive: "Interactive", inference: "Inference" },
};

const noFilters = { q: "", show: "", source: "", protocol: "", mode: "", traffic: "" };

/** The whole fleet: counts, a live table, the chosen worker, recent events and the state of discovery. */
export class RollcallFleet extends LiveElement {
  /** The tab, search, filters, sorting and chosen worker, as a query string. */
  @property() view = "";

  @query("rollcall-table") private table?: RollcallTable;

  #roster!: Roster;
  #feed!: Feed;
  #view = parseView("");
  #shown: readonly Row[] = [];
  #counts = new Map<string, number>();
  #arranged?: readonly Row[];

  /** Puts the cursor in the search box. */
  async focusSearch(): Promise<void> {
    this.#change({ tab: "" });
    await this.updateComplete;
    this.renderRoot.querySelector<HTMLInputElement>("[type=search]")?.select();
  }

  protected override forget(): void {
    const roster = (this.#roster = new Roster(() => this.requestUpdate()));
    this.#feed = new Feed({
      load: async (session) => {
        const cursor = await roster.load(session);
        this.emit("rollcall-load", { workers: roster.rows });
        return cursor;
      },
      apply: (change) => {
        roster.apply(change);
        this.emit("rollcall-change", change);
      },
    });
  }

  protected override async work(session: Session): Promise<void> {
    const roster = this.#roster;
    const reread = async (authorities?: string[]) =>
      roster.loaded && !document.hidden && authorities?.length !== 0 && roster.read(session, authorities);
    await Promise.all([
      this.#feed.follow(session),
      every(visibleInterval, session.signal, () => reread(this.table?.visible.map((row) => row.authority) ?? [])),
      every(sweepInterval, session.signal, reread),
    ]);
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    const { rows } = this.#roster;
    if (!changed.has("view") && rows === this.#arranged) return;
    this.#arranged = rows;
    this.#view = parseView(this.view ?? "");
    this.#shown = arrange(rows, this.#view);
    this.#counts = new Map([...groups].map(([name, has]) => [name, rows.filter(has).length]));
  }

  /** In a narrow element the chosen worker takes the list's place. */
  get #listIsCovered(): boolean {
    return this.renderRoot.querySelector(".list")?.checkVisibility({ visibilityProperty: true }) === false;
  }

  #change(change: Partial<View>): void {
    // Another tab must not open behind the chosen worker.
    const closing = "tab" in change && this.#listIsCovered ? { worker: "" } : {};
    const view = formatView({ ...parseView(this.view ?? ""), ...closing, ...change });
    if (view === this.view) return;
    this.view = view;
    this.emit("rollcall-view", { view });
  }

  #filter(change: Partial<View>): void {
    this.#change({ tab: "", ...change });
    this.table?.rewind();
  }

  #open = async (worker: string): Promise<void> => {
    this.#change({ worker });
    this.emit("rollcall-select", { authority: worker || null });
    await this.updateComplete;
    if (this.#listIsCovered) this.renderRoot.querySelector<HTMLElement>("aside")?.focus();
    else if (!worker) (this.table ?? this.renderRoot.querySelector<HTMLElement>(".scroll"))?.focus();
  };

  #signIn(event: SubmitEvent): void {
    event.preventDefault();
    const token = String(new FormData(event.target as HTMLFormElement).get("token")).trim();
    this.token = token;
    this.emit("rollcall-token", { token });
  }

  protected override render() {
    const { state, discovery } = this.connection ?? {};
    if (state === "unauthenticated") return typeof this.token === "function" ? this.renderTrouble() : this.#renderSignIn();
    const { tab, worker } = this.#view;
    const warnings = discovery && state !== "disconnected" && tab !== "discovery" ? doubts(discovery, this.now) : [];
    return html`<div class="frame ${state}" @keydown=${({ key }: KeyboardEvent) => key === "Escape" && worker && this.#open("")}>
      ${this.renderTrouble()}
      ${warnings.length ? html`<p class="notice warn">
        <b>Statuses may be out of date.</b> ${warnings.join(" ")}
        <button class="link" @click=${() => this.#change({ tab: "discovery" })}>Details</button>
      </p>` : nothing}
      <div class="tiles" role="group" aria-label="Show">${tiles.map((tile) => this.#renderTile(tile))}</div>
      ${this.#renderTabs(discovery)}
      <div class="panes">
        <div class="list">${this.#renderTab(discovery)}</div>
        ${worker ? html`<aside aria-label="Chosen worker" tabindex="0">
          <rollcall-worker .authority=${worker} .endpoint=${this.endpoint} .token=${this.token} .paused=${this.paused} .theme=${this.theme}>
            <button slot="actions" class="quiet" aria-label="Close" title="Close (Esc)" @click=${() => this.#open("")}>✕</button>
          </rollcall-worker>
        </aside>` : nothing}
      </div>
    </div>`;
  }

  #renderTile({ show, title, tone }: (typeof tiles)[number]) {
    const n = this.#counts.get(show) ?? this.#roster.rows.length;
    const pressed = this.#view.show === show;
    return html`<button class=${n ? tone : "off"} aria-pressed=${pressed} @click=${() => this.#filter({ show: pressed ? "" : show })}>
      <b>${this.#roster.loaded ? number(n) : "–"}</b> <span class="muted">${title}</span>
    </button>`;
  }

  #renderTabs(discovery?: Discovery) {
    const tab = (name: string, content: unknown) =>
      html`<button aria-current=${this.#view.tab === name} @click=${() => this.#change({ tab: name })}>${content}</button>`;
    const state = this.liveness;
    return html`<div class="tabs">
      ${tab("", "Workers")} ${tab("activity", "Activity")}
      ${tab("discovery", html`Discovery
        ${discovery && discovery.health !== "HEALTHY" ? badge(discovery.health) : nothing}
        ${discovery?.rejectedRecordCount ? html`<span class="tag warn">${number(discovery.rejectedRecordCount)} rejected</span>` : nothing}`)}
      <span class="badge end ${state === "live" ? "good" : state === "disconnected" ? "bad" : "off"}" role="status">${state.toUpperCase()}</span>
    </div>`;
  }

  #renderTab(discovery?: Discovery) {
    const { loaded, rows, events } = this.#roster;
    if (this.#view.tab === "discovery") {
      return html`<div class="scroll" tabindex="0" role="group" aria-label="Discovery">
        <rollcall-status .endpoint=${this.endpoint} .token=${this.token} .paused=${this.paused} .theme=${this.theme}></rollcall-status>
      </div>`;
    }
    if (!loaded) return html`<p class="blank muted">Loading the fleet…${rows.length ? ` ${number(rows.length)} so far` : ""}</p>`;
    if (this.#view.tab === "activity") {
      if (events.length === 0) return html`<p class="blank muted">Nothing has happened yet.</p>`;
      return html`<div class="scroll activity" tabindex="0" role="group" aria-label="Activity">
        ${eventList(events, this.#open)}
        ${events.length < keptEvents ? nothing : html`<p class="muted">These are the latest ${keptEvents} events. <code>rollcall history</code> has the rest.</p>`}
      </div>`;
    }
    return rows.length ? this.#renderWorkers(discovery) : this.#renderEmpty(discovery);
  }

  #renderWorkers(discovery?: Discovery) {
    const view = this.#view;
    const total = this.#roster.rows.length;
    const filtered = Object.keys(noFilters).some((key) => view[key as keyof View]);
    return html`
      <div class="line toolbar">
        <input type="search" aria-label="Search" placeholder="Search by authority or host" .value=${live(view.q)}
          @input=${(event: Event) => this.#filter({ q: (event.target as HTMLInputElement).value })}
          @keydown=${(event: KeyboardEvent) => {
            if (event.key !== "ArrowDown" && event.key !== "Enter") return;
            event.preventDefault();
            this.table?.focus();
          }}>
        ${Object.entries(menus).map(([key, options]) => this.#renderMenu(key as keyof typeof menus, options))}
        <span class="end muted" role="status">${filtered ? `${number(this.#shown.length)} of ${count(total, "worker")}` : nothing}</span>
        ${filtered ? html`<button class="link" @click=${() => this.#filter(noFilters)}>Clear filters</button>` : nothing}
      </div>
      ${this.#shown.length === 0
        ? html`<p class="blank muted">No worker matches.</p>`
        : html`<rollcall-table .rows=${this.#shown} .held=${discovery?.heldAuthorities ?? []} .sort=${sortOf(view)} .selected=${view.worker}
            .now=${this.now} .onOpen=${this.#open} .onSort=${(sort: string) => this.#filter({ sort })}></rollcall-table>`}`;
  }

  #renderMenu(key: keyof typeof menus, options: Record<string, string>) {
    const chosen = this.#view[key];
    const unset = chosen ? `Any ${key}` : key.charAt(0).toUpperCase() + key.slice(1);
    return html`<select aria-label="Filter by ${key}" class=${chosen ? "set" : ""}
      @change=${(event: Event) => this.#filter({ [key]: (event.target as HTMLSelectElement).value })}>
      ${Object.entries({ "": unset, ...options }).map(([value, name]) => html`<option value=${value} .selected=${value === chosen}>${name}</option>`)}
    </select>`;
  }

  #renderEmpty(discovery?: Discovery) {
    const address = discovery?.backends[0]?.address;
    const flags = [
      address ? `--discovery ${address}` : `--coordinator ${this.url.replace(/\/graphql$/, "")}`,
      ...(address && discovery.serviceGroup !== "appproxy-worker" ? [`--service-group ${discovery.serviceGroup}`] : []),
      "--authority edge-1",
      "--port-range 10205-10300",
    ];
    return html`<section class="blank">
      <h2>No workers yet</h2>
      <p>Run this beside a proxy worker, and it shows here at once:</p>
      <pre class="card">${["rollcall worker", ...flags].join(" \\\n  ")}</pre>
      <p class="muted">
        ${address ? "Add the registry's password to the URL, if it has one." : html`Add <code>--api-secret</code>, if the coordinator has one.`}
        If a worker is running but missing, <code>rollcall doctor</code> says why.
      </p>
    </section>`;
  }

  #renderSignIn() {
    return html`<form class="blank" @submit=${this.#signIn}>
      <h2>A token is needed</h2>
      <p class="muted">The read token lets you look. The API secret also lets you refresh, cordon and retire.</p>
      ${this.token ? html`<p class="notice bad" role="alert">That token is wrong or has expired.</p>` : nothing}
      <div class="line">
        <input name="token" type="password" aria-label="Token" placeholder="Token" required autocomplete="current-password">
        <button class="solid info">Connect</button>
      </div>
    </form>`;
  }

  static override styles = [shared, fleetStyles];
}
