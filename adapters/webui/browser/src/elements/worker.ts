import { css, html, nothing, type PropertyValues } from "lit";
import { state } from "lit/decorators.js";
import { Feed } from "../client/feed.ts";
import { Cordon, Retire, Uncordon, WorkerDetail } from "../client/operations.ts";
import { asFailure, type Session } from "../client/session.ts";
import type { Detail, Instance } from "../client/types.ts";
import { every } from "../client/wait.ts";
import { LiveElement } from "./live-element.ts";
import { ago, badge, eventList, slots, unexpected } from "./parts.ts";
import { shared } from "./styles.ts";
import { textProperty } from "./text-property.ts";
import { timeline, timelineStyles } from "./timeline.ts";
import { duration, frontend, literal, moment, sourceName, sources } from "./words.ts";

const hour = 3600;
const windows = { "1h": hour, "24h": 24 * hour, "7d": 7 * 24 * hour };
const expiries = { "Until lifted": 0, "For 15 minutes": hour / 4, "For 1 hour": hour, "For 4 hours": 4 * hour, "For 1 day": 24 * hour };
/** Heartbeats, slot use and warnings change without an event. */
const rereadInterval = 10_000;

/** One worker: why it has its status, its timeline, spec, instances and history, and what an operator can do. */
export class RollcallWorker extends LiveElement {
  @textProperty authority = "";

  /** Null if there is no such worker; undefined until that is known. */
  @state() private worker?: Detail | null;
  @state() private windowSeconds = windows["24h"];
  @state() private asking?: "cordon" | "retire";
  @state() private acting = false;
  @state() private refusal = "";

  #feed?: Feed;
  /** When the worker is next to be read. */
  #dueAt = 0;

  protected override forget(): void {
    this.worker = this.asking = undefined;
    this.refusal = "";
    this.#feed = new Feed({
      authority: this.authority,
      load: (session) => this.#read(session),
      apply: (change) => {
        this.#dueAt = 0;
        this.emit("rollcall-change", change);
      },
    });
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("authority")) {
      this.forget();
      this.restartWork();
    }
    if (changed.has("windowSeconds")) this.#dueAt = 0;
    super.willUpdate(changed);
  }

  protected override updated(changed: PropertyValues): void {
    // A form takes the focus, and gives it back to the button that opened it.
    const target = this.asking ? "form [autofocus]" : changed.get("asking") && `#${changed.get("asking")}`;
    if (changed.has("asking") && target) this.renderRoot.querySelector<HTMLElement>(target)?.focus();
  }

  protected override async work(session: Session): Promise<void> {
    if (!this.authority) return;
    await Promise.all([
      this.#feed!.follow(session),
      every(100, session.signal, async () => this.worker !== undefined && performance.now() >= this.#dueAt && this.#read(session)),
    ]);
  }

  async #read(session: Session): Promise<string> {
    this.#dueAt = performance.now() + rereadInterval;
    try {
      const { workers } = await session.request(WorkerDetail, { authority: this.authority, windowSeconds: this.windowSeconds });
      this.worker = workers.nodes[0] ?? null;
      return workers.eventCursor;
    } catch (error) {
      this.#dueAt = 0;
      throw error;
    }
  }

  async #act(action: (session: Session) => Promise<unknown>): Promise<void> {
    const session = this.operatorSession;
    if (!session || this.acting) return;
    this.acting = true;
    this.refusal = await action(session).then(() => "", (error) => asFailure(error).message);
    this.acting = false;
    if (!this.refusal) this.asking = undefined;
  }

  #cordon(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const seconds = Number(form.get("expiry"));
    const expiresAt = seconds ? new Date(this.now + seconds * 1000).toISOString() : null;
    void this.#act((session) => session.request(Cordon, { authority: this.authority, reason: String(form.get("reason")), expiresAt }));
  }

  #retire(event: SubmitEvent): void {
    event.preventDefault();
    void this.#act((session) => session.request(Retire, { authority: this.authority }));
  }

  #cancelOnEscape(event: KeyboardEvent): void {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    this.asking = undefined;
  }

  protected override render() {
    const worker = this.connection?.state === "unauthenticated" ? undefined : this.worker;
    return html`<div class="body">
      ${this.renderTrouble()}
      <div class="title">
        <h2>${literal(this.authority) || "No worker is chosen"}</h2>
        <slot name="actions"></slot>
      </div>
      ${worker === null ? html`<p>The fleet has no worker with this authority. It will show here when it announces itself.</p>` : nothing}
      ${worker ? this.#renderWorker(worker) : nothing}
    </div>`;
  }

  #renderWorker(worker: Detail) {
    const { cordon } = worker;
    return html`
      <section>
        <div class="line">
          ${badge(worker.status)}
          ${worker.statusChangedAt ? html`<span class="muted">for ${ago(worker.statusChangedAt, this.now, "")}</span>` : nothing}
          ${worker.lostUnexpectedly ? unexpected : nothing}
          ${worker.held ? html`<span class="tag warn">held</span>` : nothing}
          ${this.operatorSession ? this.#renderActions(worker) : nothing}
        </div>
        <p class=${worker.lostUnexpectedly ? "notice bad" : ""}>${literal(worker.statusExplanation)}</p>
        ${this.asking ? this.#renderForm(worker) : nothing}
        ${this.refusal ? html`<p class="notice bad" role="alert">${this.refusal}</p>` : nothing}
        ${cordon ? html`<p class="notice info">
          <b>Cordoned</b> ${ago(cordon.createdAt, this.now)},
          ${cordon.expiresAt ? `for ${duration(Date.parse(cordon.expiresAt) - this.now)} more` : "until lifted"}: ${cordon.reason}
        </p>` : nothing}
        ${worker.warnings.map(({ message }) => html`<p class="notice warn">${literal(message)}</p>`)}
      </section>
      <section>
        <div class="line windows">
          <h3>Timeline</h3>
          <span class="end" role="group" aria-label="Window">
            ${Object.entries(windows).map(([name, seconds]) => html`<button class="quiet" aria-pressed=${seconds === this.windowSeconds}
              @click=${() => (this.windowSeconds = seconds)}>${name}</button>`)}
          </span>
        </div>
        ${timeline(worker.availability)}
      </section>
      <section><h3>Spec</h3>${this.#renderSpec(worker)}</section>
      <section>
        <h3>Instances</h3>
        ${worker.instances.map((instance) => this.#renderInstance(instance))}
        ${worker.instances.length ? nothing : html`<p class="muted">None is known to be running.</p>`}
      </section>
      <section><h3>History</h3>${eventList(worker.history)}</section>`;
  }

  #renderActions({ authority, cordoned, status }: Detail) {
    if (status === "TERMINATED" && !cordoned) return nothing;
    const toggleCordon = () => (cordoned ? this.#act((session) => session.request(Uncordon, { authority })) : (this.asking = "cordon"));
    return html`<span class="line end">
      <button id="cordon" @click=${toggleCordon}>${cordoned ? "Uncordon" : "Cordon…"}</button>
      ${status === "TERMINATED" ? nothing : html`<button id="retire" @click=${() => (this.asking = "retire")}>Retire…</button>`}
    </span>`;
  }

  #renderForm(worker: Detail) {
    const cancel = () => (this.asking = undefined);
    if (this.asking === "retire") {
      return html`<form class="card" @submit=${this.#retire} @keydown=${this.#cancelOnEscape}>
        <p>
          ${worker.status === "ALIVE" ? html`<b>This worker is still running.</b>` : nothing}
          Retiring makes it TERMINATED, and only a newly started instance brings it back.
        </p>
        <div class="line">
          <button class="solid bad end" ?disabled=${this.acting}>Retire</button>
          <button type="button" autofocus @click=${cancel}>Cancel</button>
        </div>
      </form>`;
    }
    return html`<form class="card" @submit=${this.#cordon} @keydown=${this.#cancelOnEscape}>
      <p>It gets no new apps, and those that it has keep running.</p>
      <input name="reason" aria-label="Reason" placeholder="Reason, for other operators" required maxlength="1024" autocomplete="off" autofocus>
      <div class="line">
        <select name="expiry" aria-label="Expiry">
          ${Object.entries(expiries).map(([name, seconds]) => html`<option value=${seconds}>${name}</option>`)}
        </select>
        <button class="solid info end" ?disabled=${this.acting}>Cordon</button>
        <button type="button" @click=${cancel}>Cancel</button>
      </div>
    </form>`;
  }

  #renderSpec(worker: Detail) {
    const tls = [worker.tlsListen && "served", worker.tlsAdvertised && "advertised"].filter(Boolean).join(" and ");
    const facts = {
      Host: html`<code>${literal(worker.hostname)}</code> <span class="muted">API port ${worker.apiPort}</span>`,
      [worker.frontendMode === "PORT" ? "Ports" : "Domain"]: html`<code>${frontend(worker)}</code>`,
      Protocol: `${worker.protocol}, ${tls ? `TLS ${tls}` : "no TLS"}`,
      Traffic: worker.acceptedTraffics.join(", ").toLowerCase() || "none",
      Slots: slots(worker),
      "App filters": worker.appFilters.length || worker.filteredAppsOnly
        ? html`<span class="line">${tags(worker.appFilters)}${worker.filteredAppsOnly ? "matching apps only" : nothing}</span>`
        : "none",
      Source: sources(worker),
      "Last seen": ago(worker.lastSeenAt, this.now),
      Created: moment(Date.parse(worker.createdAt)),
      Id: html`<code>${worker.rowId}</code>`,
    };
    return html`<dl>${Object.entries(facts).map(([name, value]) => html`<dt class="muted">${name}</dt><dd>${value}</dd>`)}</dl>`;
  }

  #renderInstance(instance: Instance) {
    return html`<div class="card">
      <p class="line"><code>${instance.instanceId}</code><span class="end muted">${sourceName(instance.source)}</span></p>
      <p class="muted">
        ${instance.version ? `version ${instance.version} · ` : nothing}first seen ${ago(instance.firstSeenAt, this.now)} ·
        heartbeat ${ago(instance.lastHeartbeatAt, this.now)}
      </p>
      ${instance.labels.length ? html`<p class="line">${tags(instance.labels)}</p>` : nothing}
      ${instance.differingFields.length ? html`<p><span class="tag warn">differs in ${instance.differingFields.join(", ")}</span></p>` : nothing}
    </div>`;
  }

  static override styles = [shared, timelineStyles, css`
    .body { display: grid; gap: 18px; padding: 12px 16px 16px; }
    .title { display: flex; align-items: center; justify-content: space-between; gap: 8px; margin-bottom: -12px; }
    .windows button { height: 24px; padding: 0 8px; font-size: 12px; }
    form.card { gap: 8px; background: var(--_rc-shade); }
    dl { display: grid; grid-template-columns: 6.5em 1fr; align-items: baseline; gap: 4px 8px; }
  `];
}

function tags(pairs: { key: string; value: string }[]) {
  return pairs.map(({ key, value }) => html`<span class="tag">${key}=${value}</span>`);
}
