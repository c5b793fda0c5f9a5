import { css, html, nothing, type PropertyValues } from "lit";
import { state } from "lit/decorators.js";
import type { Session } from "../client/session.ts";
import type { Detail, Instance } from "../client/types.ts";
import { WorkerData } from "../client/worker-data.ts";
import { Actions, actionStyles } from "./actions.ts";
import { AppsByUser, appStyles } from "./apps.ts";
import { EventList, eventStyles } from "./events.ts";
import { LiveElement } from "./live-element.ts";
import { ago, badge, labelTags, slots, unexpected } from "./parts.ts";
import { shared } from "./styles.ts";
import { textProperty } from "./text-property.ts";
import { timeline, timelineStyles } from "./timeline.ts";
import { by, duration, frontend, literal, moment, remaining, sourceName, sources } from "./words.ts";
import * as questions from "./worker-questions.ts";

const hour = 3600;
const windows = { "1h": hour, "24h": 24 * hour, "7d": 7 * 24 * hour };

/** One worker: why it has its status, its timeline, spec, instances and history, and what an operator can do. */
export class RollcallWorker extends LiveElement {
  @textProperty authority = "";

  /** Hears of an action that failed after its worker was left. It is for the fleet element. */
  onUnseenFailure?: (message: string) => void;

  @state() private windowSeconds = windows["24h"];

  #data!: WorkerData;
  #history!: EventList;
  #apps!: AppsByUser;
  /** Each worker has its own, so that an action's outcome stays with its worker. */
  #actionsOf = new Map<string, Actions>();

  protected override forget(): void {
    this.#actionsOf.clear();
    this.#startOver();
  }

  #startOver(): void {
    for (const actions of this.#actionsOf.values()) actions.withdraw();
    this.#data = new WorkerData(this.authority, {
      attached: () => this.attached,
      windowSeconds: () => this.windowSeconds,
      changed: (change) => this.emit("rollcall-change", change),
      updated: () => this.requestUpdate(),
    });
    this.#history = new EventList(this, this.#data.log, () => this.session);
    this.#apps = new AppsByUser(this, 5);
  }

  #actionsFor(authority: string): Actions {
    const actions = this.#actionsOf.get(authority) ?? new Actions(this, {
      session: () => this.operatorSession,
      lasts: 5000,
      failed: (message) => (this.isConnected && authority === this.authority) || this.onUnseenFailure?.(message),
    });
    this.#actionsOf.set(authority, actions);
    return actions;
  }

  protected override willUpdate(changed: PropertyValues): void {
    if (changed.has("authority")) {
      this.#startOver();
      this.restartWork();
    }
    if (changed.has("windowSeconds")) this.#data.reading.hurry();
    super.willUpdate(changed);
  }

  protected override async work(session: Session): Promise<void> {
    if (this.authority) await this.#data.follow(session);
  }

  protected override render() {
    const worker = this.connection?.state === "unauthenticated" ? undefined : this.#data.worker;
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
    const { apps } = this.#data;
    const actions = this.connection?.operator ? this.#actionsFor(worker.authority) : undefined;
    return html`
      <section>
        <div class="line">
          ${badge(worker.status)}
          ${worker.statusChangedAt ? html`<span class="muted">for ${ago(worker.statusChangedAt, this.now, "")}</span>` : nothing}
          ${worker.lostUnexpectedly ? unexpected : nothing}
          ${worker.held ? html`<span class="tag warn">held</span>` : nothing}
          ${worker.archived ? html`<span class="tag">archived</span>` : nothing}
          ${actions && this.#renderButtons(worker, actions)}
        </div>
        ${actions?.render()}
        <p class=${worker.lostUnexpectedly ? "notice bad" : ""}>${literal(worker.statusExplanation)} ${detection(worker)}</p>
        ${cordon ? html`<p class="notice info">
          <b>Cordoned</b>${by(cordon.actor)} ${ago(cordon.createdAt, this.now)},
          ${cordon.expiresAt ? `for ${remaining(Date.parse(cordon.expiresAt) - this.now)} more` : "until lifted"}: ${literal(cordon.reason)}
        </p>` : nothing}
        ${worker.warnings.map(({ message }) => html`<p class="notice warn">${literal(message)}</p>`)}
      </section>
      ${apps ? html`<section aria-label="Apps"><h3>Apps</h3>${this.#apps.render(apps, this.now)}</section>` : nothing}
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
        ${worker.instances.map((instance) => this.#renderInstance(instance, worker))}
        ${worker.instances.length ? nothing : html`<p class="muted">None is known to be running.</p>`}
      </section>
      <section aria-label="History"><h3>History</h3>${this.#history.render()}</section>`;
  }

  #renderButtons(worker: Detail, actions: Actions) {
    const { cordon, status } = worker;
    return html`<span class="line end">
      ${cordon ? actions.button("Uncordon", () => questions.uncordon(worker, cordon)) : nothing}
      ${cordon || status === "TERMINATED" ? nothing : actions.button("Cordon", () => questions.cordon(worker, () => this.now))}
      ${status === "TERMINATED" ? nothing : actions.button("Retire", () => questions.retire(worker))}
    </span>`;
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
        ? html`<span class="line">${labelTags(worker.appFilters)}${worker.filteredAppsOnly ? "matching apps only" : nothing}</span>`
        : "none",
      Version: literal(worker.version ?? "unknown"),
      Labels: worker.labels.length ? html`<span class="line">${labelTags(worker.labels)}</span>` : "none",
      Source: sources(worker),
      "Last seen": ago(worker.lastSeenAt, this.now),
      Created: moment(Date.parse(worker.createdAt)),
      Id: html`<code>${worker.rowId}</code>`,
    };
    return html`<dl>${Object.entries(facts).map(([name, value]) => html`<dt class="muted">${name}</dt><dd>${value}</dd>`)}</dl>`;
  }

  #renderInstance(instance: Instance, worker: Detail) {
    const ownLabels = JSON.stringify(instance.labels) === JSON.stringify(worker.labels) ? [] : instance.labels;
    return html`<div class="card">
      <p class="line"><code>${instance.instanceId}</code><span class="end muted">${sourceName(instance.source)}</span></p>
      <p class="muted">
        ${instance.version ? `version ${instance.version} · ` : nothing}first seen ${ago(instance.firstSeenAt, this.now)} ·
        heartbeat ${ago(instance.lastHeartbeatAt, this.now)}
      </p>
      ${ownLabels.length ? html`<p class="line">${labelTags(ownLabels)}</p>` : nothing}
      ${instance.differingFields.length ? html`<p><span class="tag warn">differs in ${instance.differingFields.join(", ")}</span></p>` : nothing}
    </div>`;
  }

  static override styles = [shared, actionStyles, appStyles, eventStyles, timelineStyles, css`
    .body { position: relative; display: grid; gap: 18px; padding: 12px 16px 16px; }
    .title { display: flex; align-items: center; justify-content: space-between; gap: 8px; margin-bottom: -12px; }
    .windows button { height: 24px; padding: 0 8px; font-size: 12px; }
    dl { display: grid; grid-template-columns: 6.5em 1fr; align-items: baseline; gap: 4px 8px; }
  `];
}

/** How soon a loss was known. Heartbeats are saved less often than keepalives and probes are made, so it was often sooner. */
function detection({ status, statusChangedAt, lastSeenAt }: Detail) {
  if (status !== "LOST" || !statusChangedAt || !lastSeenAt) return nothing;
  const gap = Date.parse(statusChangedAt) - Date.parse(lastSeenAt);
  return gap < 0 ? nothing : `It turned LOST ${gap < 10_000 ? `${(gap / 1000).toFixed(1)}s` : duration(gap)} after its last recorded sign of life.`;
}
