import { html, nothing, type PropertyValues } from "lit";
import { property, query, state } from "lit/decorators.js";
import { keyed } from "lit/directives/keyed.js";
import { live } from "lit/directives/live.js";
import { FleetData } from "../client/fleet-data.ts";
import type { Session } from "../client/session.ts";
import type { Discovery, Row } from "../client/types.ts";
import { arrange, formatView, groups, parseView, sortOf, type View } from "../client/view.ts";
import { actionStyles } from "./actions.ts";
import { AppsByUser, appStyles } from "./apps.ts";
import { capacityStyles, capacityTable } from "./capacity.ts";
import { EventList, eventStyles } from "./events.ts";
import { filters, noFilters } from "./filters.ts";
import { fleetStyles } from "./fleet-styles.ts";
import { incident } from "./incident.ts";
import { LiveElement } from "./live-element.ts";
import { badge } from "./parts.ts";
import { Selection } from "./selection.ts";
import { shared } from "./styles.ts";
import type { RollcallTable } from "./table.ts";
import { countTiles } from "./tiles.ts";
import { count, doubts, number } from "./words.ts";

/** The whole fleet: what is broken, counts, a live table, the chosen worker, apps, capacity, events and the state of discovery. */
export class RollcallFleet extends LiveElement {
  /** The tab, search, filters, sorting and chosen worker, as a query string. */
  @property() view = "";

  @query("rollcall-table") private table?: RollcallTable;

  /** Failures of actions on workers that are no longer open. */
  @state() private failures: string[] = [];
  /** Whether a narrow element shows all its filters. */
  @state() private filtering = false;

  #data!: FleetData;
  #selection!: Selection;
  #activity!: EventList;
  #affected!: AppsByUser;
  #view = parseView("");
  #shown: readonly Row[] = [];
  #counts = new Map<string, number>();
  #crashed: readonly Row[] = [];
  #freeSlots = 0;
  #arranged?: readonly Row[];

  /** Puts the cursor in the search box. */
  async focusSearch(): Promise<void> {
    this.#change({ tab: "" });
    await this.updateComplete;
    this.renderRoot.querySelector<HTMLInputElement>("[type=search]")?.select();
  }

  protected override forget(): void {
    this.#data = new FleetData({
      attached: () => this.attached,
      inSight: () => this.table?.visible ?? [],
      wantsArchived: () => this.#view.show === "archived",
      loaded: (workers) => this.emit("rollcall-load", { workers }),
      changed: (change) => this.emit("rollcall-change", change),
      updated: () => this.requestUpdate(),
    });
    const failed = (failure: string) => this.#showsSelection || this.#addFailure(failure);
    this.#selection = new Selection(this, this.#data, { session: () => this.operatorSession, failed }, () => this.now);
    this.#activity = new EventList(this, this.#data.log, () => this.session, this.#open);
    this.#affected = new AppsByUser(this, 200, this.#open);
    this.failures = [];
  }

  #addFailure = (failure: string): void => {
    this.failures = [...this.failures, failure];
  };

  get #showsSelection(): boolean {
    return this.#view.tab === "" && this.connection?.operator === true;
  }

  protected override work(session: Session): Promise<void> {
    return this.#data.follow(session);
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    const { rows, archived } = this.#data.roster;
    if (!changed.has("view") && rows === this.#arranged) return;
    this.#arranged = rows;
    const view = parseView(this.view ?? "");
    if (view.show !== this.#view.show) this.#data.archived.hurry();
    this.#view = view;
    this.#shown = arrange(view.show === "archived" ? archived : rows, view);
    this.#counts = new Map([...groups].map(([name, has]) => [name, rows.filter(has).length])).set("", rows.length);
    this.#crashed = rows.filter((row) => row.lostUnexpectedly);
    this.#freeSlots = rows.reduce((sum, row) => sum + (row.canTakeApp ? (row.availableSlots ?? Infinity) - row.occupiedSlots : 0), 0);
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
    if (!this.#showsSelection) this.#selection.withdrawQuestion();
    const warnings = discovery && state !== "disconnected" && tab !== "discovery" ? doubts(discovery, this.now) : [];
    return html`<div class="frame ${state}" @keydown=${({ key }: KeyboardEvent) => key === "Escape" && worker && this.#open("")}>
      ${this.renderTrouble()}
      ${warnings.length ? html`<p class="notice warn">
        <b>Statuses may be out of date.</b> ${warnings.join(" ")}
        <button class="link" @click=${() => this.#change({ tab: "discovery" })}>Details</button>
      </p>` : nothing}
      ${this.failures.map((failure, i) => html`<p class="notice bad" role="alert">
        ${failure} <button class="link" @click=${() => (this.failures = this.failures.toSpliced(i, 1))}>Dismiss</button>
      </p>`)}
      ${this.#selection.renderDrains()}
      ${incident(this.#crashed, this.#data, this.now, (view) => this.#filter(view.show ? { ...noFilters, ...view } : view))}
      ${this.#renderTiles(discovery)}
      ${this.#renderTabs(discovery)}
      <div class="panes">
        <div class="list">${this.#renderTab(discovery)}</div>
        ${worker ? html`<aside aria-label="Chosen worker" tabindex="0">
          <rollcall-worker .authority=${worker} .endpoint=${this.endpoint} .token=${this.token} .paused=${this.paused} .theme=${this.theme}
            .onUnseenFailure=${this.#addFailure}>
            <button slot="actions" class="quiet" aria-label="Close" title="Close (Esc)" @click=${() => this.#open("")}>✕</button>
          </rollcall-worker>
        </aside>` : nothing}
      </div>
    </div>`;
  }

  #renderTiles(discovery?: Discovery) {
    const { roster, sweep } = this.#data;
    this.#counts.set("archived", discovery ? discovery.archivedLostWorkers + discovery.archivedTerminatedWorkers : 0);
    return countTiles(roster.loaded ? this.#counts : undefined, Date.now() - sweep.endedAt, this.#view.show, (show) => this.#filter({ show }));
  }

  #renderTabs(discovery?: Discovery) {
    const affected = this.#data.affected?.count;
    const free = this.#freeSlots === Infinity ? "unlimited slots" : count(this.#freeSlots, "free slot");
    const tab = (name: string, content: unknown) =>
      html`<button aria-current=${this.#view.tab === name} @click=${() => this.#change({ tab: name })}>${content}</button>`;
    const state = this.liveness === "live" && this.problem ? "behind" : this.liveness;
    return html`<div class="tabs">
      ${tab("", "Workers")}
      ${this.attached ? tab("apps", html`<span class="wide">Affected apps</span><span class="narrow">Apps</span>
        ${affected ? html`<span class="tag bad">${number(affected)}</span>` : nothing}`) : nothing}
      ${tab("capacity", html`Capacity ${this.#data.roster.loaded ? html`<span class="tag">${free}</span>` : nothing}`)}
      ${tab("activity", "Activity")}
      ${tab("discovery", html`Discovery
        ${discovery && discovery.health !== "HEALTHY" ? badge(discovery.health) : nothing}
        ${discovery?.rejectedRecordCount ? html`<span class="tag warn">${number(discovery.rejectedRecordCount)} rejected</span>` : nothing}
        ${discovery?.staleRecordCount ? html`<span class="tag">${number(discovery.staleRecordCount)} stale</span>` : nothing}`)}
      <span class="badge end ${state === "live" ? "good" : state === "disconnected" ? "bad" : "off"}" role="status">${state.toUpperCase()}</span>
    </div>`;
  }

  #renderTab(discovery?: Discovery) {
    const { roster: { loaded, rows }, affected, capacity } = this.#data;
    const { tab, show } = this.#view;
    const pane = (name: string, content: unknown) =>
      keyed(name, html`<div class="scroll" tabindex="0" role="group" aria-label=${name}>${content}</div>`);
    const page = (name: string, content: unknown) => pane(name, html`<section class="page">${content ?? html`<p class="muted">Loading…</p>`}</section>`);
    if (tab === "discovery") {
      return pane("Discovery", html`
        <rollcall-status .endpoint=${this.endpoint} .token=${this.token} .paused=${this.paused} .theme=${this.theme}></rollcall-status>`);
    }
    if (!loaded) return html`<p class="blank muted">Loading the fleet…${rows.length ? ` ${number(rows.length)} so far` : ""}</p>`;
    if (tab === "activity") return page("Activity", this.#activity.render());
    if (tab === "capacity") return page("Capacity", capacity && capacityTable(capacity));
    if (tab === "apps" && this.attached) {
      return page("Affected apps", affected && html`<h3>Apps on LOST workers</h3>${this.#affected.render(affected, this.now)}`);
    }
    return rows.length || show === "archived" || this.#counts.get("archived") ? this.#renderWorkers(discovery) : this.#renderEmpty(discovery);
  }

  #renderWorkers(discovery?: Discovery) {
    const view = this.#view;
    const { rows, archived } = this.#data.roster;
    const all = view.show === "archived" ? archived : rows;
    const filtered = Object.keys(noFilters).some((key) => view[key as keyof View]);
    const selection = this.connection?.operator ? this.#selection : undefined;
    return html`
      <div class="line toolbar">
        <input type="search" aria-label="Search" placeholder="Search by authority or host" .value=${live(view.q)}
          @input=${(event: Event) => this.#filter({ q: (event.target as HTMLInputElement).value })}
          @keydown=${(event: KeyboardEvent) => {
            if (event.key !== "ArrowDown" && event.key !== "Enter") return;
            event.preventDefault();
            this.table?.focus();
          }}>
        <button class="unfold" aria-expanded=${this.filtering} @click=${() => (this.filtering = !this.filtering)}>Filters</button>
        ${filters(all, view, (change) => this.#filter(change))}
        ${filtered ? html`<span class="line end">
          <span class="muted" role="status">${number(this.#shown.length)} of ${count(all.length, "worker")}</span>
          <button class="link" @click=${() => this.#filter(noFilters)}>Clear filters</button>
        </span>` : nothing}
      </div>
      ${this.#shown.length === 0
        ? html`<p class="blank muted">No worker matches.</p>`
        : html`<rollcall-table .rows=${this.#shown} .held=${discovery?.heldAuthorities} .attached=${this.attached} .sort=${sortOf(view)}
            .selected=${view.worker} .checked=${selection?.authorities} .now=${this.now}
            .onOpen=${this.#open} .onCheck=${selection?.select} .onSort=${(sort: string) => this.#filter({ sort })}></rollcall-table>`}
      ${selection?.render(this.attached, this.#shown)}`;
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
      <p class="muted">The read token lets you look. An operator's token also lets you make changes.</p>
      ${this.token ? html`<p class="notice bad" role="alert">That token is wrong or has expired.</p>` : nothing}
      <div class="line">
        <input name="token" type="password" aria-label="Token" placeholder="Token" required autocomplete="current-password">
        <button class="solid info">Connect</button>
      </div>
    </form>`;
  }

  static override styles = [shared, actionStyles, appStyles, capacityStyles, eventStyles, fleetStyles];
}
