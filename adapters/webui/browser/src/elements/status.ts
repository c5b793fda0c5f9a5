import { css, html, nothing } from "lit";
import { property, state } from "lit/decorators.js";
import { Refresh } from "../client/operations.ts";
import { asFailure } from "../client/session.ts";
import type { Backend, Discovery, Migration } from "../client/types.ts";
import { LiveElement } from "./live-element.ts";
import { ago, badge } from "./parts.ts";
import { shared } from "./styles.ts";
import { count, doubts, duration, literal, number, sourceName } from "./words.ts";

const listedRecords = 100;

/** Whether discovery can be trusted: its backends, the records that it cannot use, and the migration. */
export class RollcallStatus extends LiveElement {
  /** Shows one line: the health and the counts. */
  @property({ type: Boolean }) compact = false;

  @state() private refreshing = false;
  @state() private outcome = "";

  async #refresh(force: boolean): Promise<void> {
    const session = this.operatorSession;
    if (!session || this.refreshing) return;
    this.refreshing = true;
    this.outcome = "Listing…";
    this.outcome = await session.request(Refresh, { force }).then(
      ({ refreshDiscovery }) => {
        const changes = Object.entries(refreshDiscovery).filter(([, n]) => n > 0).map(([what, n]) => `${number(n)} ${what}`);
        return `Refreshed: ${changes.join(", ") || "nothing changed"}.`;
      },
      (error) => `The refresh failed: ${asFailure(error).message}`,
    );
    this.refreshing = false;
  }

  protected override render() {
    const { discovery, state } = this.connection ?? {};
    if (this.compact) return this.#renderCompact();
    if (!discovery || state === "unauthenticated") {
      return html`<div class="body">${state === "connecting" ? html`<p class="muted">Connecting…</p>` : this.renderTrouble()}</div>`;
    }
    return html`<div class="body">
      ${this.renderTrouble()}
      <div class="line">
        <h2>Discovery</h2>
        ${badge(discovery.health)}
        <span class="muted">group <code>${discovery.serviceGroup}</code></span>
        <span class="end" role="status">${this.outcome}</span>
        ${this.operatorSession ? html`
          ${discovery.backends.some(({ hold }) => hold)
            ? html`<button title="Judge missing workers now" @click=${() => this.#refresh(true)}>End the hold</button>`
            : nothing}
          <button @click=${() => this.#refresh(false)}>Refresh now</button>` : nothing}
      </div>
      ${doubts(discovery, this.now).map((doubt) => html`<p class="notice warn">${doubt}</p>`)}
      <section>
        <h3>Backends</h3>
        <ul class="backends">${discovery.backends.map((backend) => this.#renderBackend(backend))}</ul>
        ${discovery.backends.length ? nothing : html`<p>None: workers can only register directly. Add one with <code>--discovery</code>.</p>`}
        ${discovery.heldWorkers ? html`<p><b>${count(discovery.heldWorkers, "worker")} held:</b> ${some(discovery.heldAuthorities, discovery.heldWorkers)}</p>` : nothing}
      </section>
      ${this.#renderRejected(discovery)} ${renderBare(discovery)} ${renderMigration(discovery.migration)}
    </div>`;
  }

  #renderCompact() {
    const { discovery, failure } = this.connection ?? {};
    const state = this.liveness;
    if (!discovery || state === "disconnected" || state === "paused") {
      const failed = state === "disconnected" || state === "unauthenticated";
      return html`<span class="badge ${failed ? "bad" : "off"}" role="status" title=${(failed && failure?.message) || nothing}>${state.toUpperCase()}</span>`;
    }
    return html`<span class="line" role="status" title=${doubts(discovery, this.now).join("\n")}>
      ${badge(discovery.health)} <span>${number(discovery.aliveWorkers)} alive, ${number(discovery.lostWorkers - discovery.archivedLostWorkers)} lost</span>
      ${discovery.unexpectedlyLostWorkers ? html`<span class="tag bad">${number(discovery.unexpectedlyLostWorkers)} unexpected</span>` : nothing}
    </span>`;
  }

  #renderBackend(backend: Backend) {
    return html`<li class="card">
      <div class="line"><b>${sourceName(backend.source)}</b><span class="end">${badge(backend.health)}</span></div>
      <code>${backend.address}</code>
      <p class="muted">
        ${count(backend.records, "record")} · listed ${ago(backend.lastSuccessAt, this.now)} · ${backend.hints ?? "polling only"}
      </p>
      ${backend.lastError ? html`<p class="notice bad"><b>Failing for ${ago(backend.failingSince, this.now, "")}:</b> ${backend.lastError}</p>` : nothing}
      ${backend.hold ? html`<p><b>Hold ends in ${duration(Date.parse(backend.hold.until) - this.now)}:</b> ${backend.hold.reason}</p>` : nothing}
    </li>`;
  }

  #renderRejected({ rejectedRecords, rejectedRecordCount: total }: Discovery) {
    return html`<section>
      <h3>Rejected records</h3>
      ${total === 0 ? html`<p>None: every record can be used.</p>` : nothing}
      ${rejectedRecords.slice(0, listedRecords).map((record) => html`<div class="card">
        <div class="line">
          <b>${literal(record.authority ?? "Unknown worker")}</b>
          <span class="end muted">${sourceName(record.source)}${record.since ? html` · ${ago(record.since, this.now)}` : nothing}</span>
        </div>
        <p>${record.reason}</p>
        <p class="muted"><code>${literal(record.key)}</code></p>
      </div>`)}
      ${total > listedRecords ? html`<p class="muted">And ${number(total - listedRecords)} more.</p>` : nothing}
    </section>`;
  }

  static override styles = [shared, css`
    :host([compact]) { display: inline-block; background: none; }
    .body { display: grid; gap: 20px; max-width: 72rem; padding: 16px; }
    .backends { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 22rem), 1fr)); gap: 8px; }
    .backends:empty { display: none; }
    .backends .card { align-content: start; }
    .meter { gap: 2px; width: 100%; height: 10px; }
    .legend { gap: 4px 20px; }
    .legend li::before { content: ""; display: inline-block; width: 8px; height: 8px; margin-inline-end: 6px; border-radius: 2px; background: var(--_rc-tone); }
  `];
}

function some(names: string[], total: number): string {
  // A worker with several records is named once.
  const shown = new Set([...new Set(names)].slice(0, 20));
  const more = total - names.filter((name) => shown.has(name)).length;
  return [...shown].join(", ") + (more > 0 ? ` and ${number(more)} more` : "");
}

function renderBare(discovery: Discovery) {
  const bareRecords = discovery.bareRecords.filter((record) => !record.known);
  // Those of known workers come last, so only a list without them can have been cut short.
  const bareRecordCount = bareRecords.length < discovery.bareRecords.length ? bareRecords.length : discovery.bareRecordCount;
  if (!bareRecords[0]) return nothing;
  return html`<section>
    <h3>Records without a spec</h3>
    <div class="card">
      <p><b>${some(bareRecords.map((record) => literal(record.authority)), bareRecordCount)}</b></p>
      <p>Not a fault, but ${bareRecords[0].advice.split("`").map((text, i) => (i % 2 ? html`<code>${text}</code>` : text))}.</p>
    </div>
  </section>`;
}

function renderMigration(migration: Migration) {
  // Workers that all register with Backend.AI's own coordinator have nothing to migrate from.
  if (migration.mirroredWorkers && !(migration.discoveredOnlyWorkers + migration.bothWorkers + migration.directOnlyWorkers)) return nothing;
  const shares = [
    { name: "discovered only", tone: "good", n: migration.discoveredOnlyWorkers },
    { name: "discovered and direct", tone: "info", n: migration.bothWorkers },
    { name: "direct only", tone: "warn", n: migration.directOnlyWorkers },
    ...(migration.mirroredWorkers ? [{ name: "mirrored from Backend.AI", tone: "off", n: migration.mirroredWorkers }] : []),
  ];
  return html`<section>
    <h3>Migration to discovery</h3>
    <div class="meter">${shares.map(({ tone, n }) => (n ? html`<span class=${tone} .style=${`flex:${n} 0 3px`}></span>` : nothing))}</div>
    <ul class="line legend">${shares.map(({ name, tone, n }) => html`<li class=${tone}><b>${number(n)}</b> ${name}</li>`)}</ul>
    <p>Direct registration is <b>${migration.phase.toLowerCase()}</b>. ${nextStep(migration)}</p>
  </section>`;
}

function nextStep({ nextPhase, nextPhaseSafe, directOnlyWorkers }: Migration) {
  if (!nextPhase) return "The migration is complete.";
  const flag = html`<code>--direct-registration ${nextPhase.toLowerCase()}</code>`;
  if (nextPhaseSafe) return html`It is safe to go on to ${flag}.`;
  if (directOnlyWorkers) return html`Before ${flag}, give <code>--discovery</code> to the ${count(directOnlyWorkers, "worker")} with direct registration only.`;
  return html`Before ${flag}, discovery must be healthy.`;
}
