import { css, html, nothing, type PropertyValues } from "lit";
import { property } from "lit/decorators.js";
import { Refresh } from "../client/operations.ts";
import { RejectionList } from "../client/rejections.ts";
import type { Session } from "../client/session.ts";
import type { Backend, Discovery, Migration } from "../client/types.ts";
import { type Action, Actions, actionStyles, type Question } from "./actions.ts";
import { LiveElement } from "./live-element.ts";
import { ago, badge, names } from "./parts.ts";
import { bareRecords, rejections } from "./records.ts";
import { shared } from "./styles.ts";
import { by, count, doubts, moment, number, remaining, sourceName } from "./words.ts";

const standing = ["health", "aliveWorkers", "lostWorkers", "heldWorkers"] as const;
type Standing = Pick<Discovery, (typeof standing)[number] | "serverTime">;

/** Whether discovery can be trusted: its backends, the records that it cannot use, and the migration. */
export class RollcallStatus extends LiveElement {
  /** Shows one line: the health and the counts. */
  @property({ type: Boolean }) compact = false;

  #actions!: Actions;
  #rejected!: RejectionList;
  #stale!: RejectionList;
  /** The counts of those two lists, as last seen. */
  #totals = "";
  /** The status to which the outcome of the last refresh belongs. */
  #refreshed?: Standing;

  protected override forget(): void {
    const redraw = () => this.requestUpdate();
    const total = (key: "rejectedRecordCount" | "staleRecordCount") => () => (this.compact ? 0 : (this.connection?.discovery?.[key] ?? 0));
    this.#rejected = new RejectionList(false, total("rejectedRecordCount"), redraw);
    this.#stale = new RejectionList(true, total("staleRecordCount"), redraw);
    this.#actions = new Actions(this, {
      session: () => this.operatorSession,
      lasts: 30_000,
      failed: () => (this.#refreshed = this.connection?.discovery),
    });
  }

  protected override async work(session: Session): Promise<void> {
    await Promise.all([this.#rejected.reading.run(session), this.#stale.reading.run(session)]);
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    const discovery = this.connection?.discovery;
    if (!discovery) return;
    const totals = `${discovery.rejectedRecordCount} ${discovery.staleRecordCount} ${this.compact}`;
    if (totals !== this.#totals) for (const list of [this.#rejected, this.#stale]) list.reading.hurry();
    this.#totals = totals;
    if (this.#refreshed && outdates(discovery, this.#refreshed)) this.#actions.dismiss();
    if (!isHolding(discovery)) this.#actions.withdraw();
  }

  #refresh(force: boolean): Action {
    return {
      failure: "The refresh failed",
      run: async (session) => {
        const { status, ...tally } = (await session.request(Refresh, { force })).refreshDiscovery;
        this.#refreshed = status;
        const changes = Object.entries(tally).filter(([, n]) => n > 0).map(([what, n]) => `${number(n)} ${what}`);
        return `Refreshed: ${changes.join(", ") || "nothing changed"}.`;
      },
    };
  }

  #endHold({ heldWorkers, aliveWorkers }: Discovery): Question {
    return {
      ...this.#refresh(true),
      verb: "End the hold",
      tone: "bad",
      content: () => html`<p>
        <b>${number(Math.min(heldWorkers, aliveWorkers))} of ${count(aliveWorkers, "ALIVE worker")} would turn LOST now</b>, and get no new apps until they announce themselves again.
        End the hold only if you know that they are dead.
      </p>`,
    };
  }

  protected override render() {
    const { discovery, state } = this.connection ?? {};
    if (this.compact) return this.#renderCompact();
    if (!discovery || state === "unauthenticated") {
      return html`<div class="body">${state === "connecting" ? html`<p class="muted">Connecting…</p>` : this.renderTrouble()}</div>`;
    }
    const forced = discovery.lastForcedRefresh;
    return html`<div class="body">
      ${this.renderTrouble()}
      <div class="line">
        <h2>Discovery</h2>
        ${badge(discovery.health)}
        <span class="muted">group <code>${discovery.serviceGroup}</code></span>
        ${this.connection?.operator ? html`<button class="end" @click=${() => this.#actions.run(this.#refresh(false))}>Refresh now</button>` : nothing}
      </div>
      ${doubts(discovery, this.now).map((doubt) => html`<p class="notice warn">${doubt}</p>`)}
      ${this.connection?.operator ? html`
        ${isHolding(discovery) ? html`<p>${this.#actions.button("End the hold", () => this.#endHold(discovery))}</p>` : nothing}
        ${this.#actions.render()}` : nothing}
      <section>
        <h3>Backends</h3>
        <ul class="backends">${discovery.backends.map((backend) => this.#renderBackend(backend))}</ul>
        ${discovery.backends.length ? nothing : html`<p>None: workers can only register directly. Add one with <code>--discovery</code>.</p>`}
        ${discovery.heldWorkers ? html`<div>
          <b>${count(discovery.heldWorkers, "worker")} held:</b> ${names(discovery.heldAuthorities, discovery.heldWorkers - discovery.heldAuthorities.length)}
        </div>` : nothing}
        ${forced ? html`<p class="muted">A refresh was last forced${by(forced.actor)} on ${moment(Date.parse(forced.at))}.</p>` : nothing}
      </section>
      ${rejections("Rejected records", this.#rejected, discovery.rejectedRecordCount)}
      ${discovery.staleRecordCount ? rejections("Stale records", this.#stale, discovery.staleRecordCount) : nothing}
      ${bareRecords(discovery)} ${renderMigration(discovery.migration)}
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
      ${backend.hold ? html`<p><b>Hold ends in ${remaining(Date.parse(backend.hold.until) - this.now)}:</b> ${backend.hold.reason}</p>` : nothing}
    </li>`;
  }

  static override styles = [shared, actionStyles, css`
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

/** The subscription can lag behind a mutation's answer, so only a later status counts. */
function outdates(status: Standing, earlier: Standing): boolean {
  return Date.parse(status.serverTime) > Date.parse(earlier.serverTime) && standing.some((key) => status[key] !== earlier[key]);
}

function isHolding({ backends }: Discovery): boolean {
  return backends.some(({ hold }) => hold);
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
