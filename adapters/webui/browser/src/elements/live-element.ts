import { html, LitElement, nothing, type PropertyValues } from "lit";
import { property, state } from "lit/decorators.js";
import { Connection, type ConnectionState, overdue } from "../client/connection.ts";
import { asFailure, type Session } from "../client/session.ts";
import type { Token } from "../client/token.ts";
import type { Change, Discovery, Row } from "../client/types.ts";
import { Backoff } from "../client/wait.ts";
import { pageTheme, unwatchPageTheme, watchPageTheme } from "./page-theme.ts";
import { textProperty } from "./text-property.ts";
import { moment } from "./words.ts";

export interface Events {
  "rollcall-change": CustomEvent<Change>;
  "rollcall-connection": CustomEvent<{ state: ConnectionState }>;
  "rollcall-load": CustomEvent<{ workers: readonly Row[] }>;
  "rollcall-select": CustomEvent<{ authority: string | null }>;
  "rollcall-status": CustomEvent<Discovery>;
  "rollcall-token": CustomEvent<{ token: string }>;
  "rollcall-view": CustomEvent<{ view: string }>;
}

/** How long work must run without failing to count as working again. */
const settleTime = 1000;

/** Two readings of the same status differ in their times. */
function withoutTimes(discovery?: Discovery): string | undefined {
  return JSON.stringify(discovery, (key, value) => (key === "serverTime" || key.endsWith("At") ? undefined : value));
}

/** What every public element has: a shared connection, a theme, and work that resumes after failures. */
export abstract class LiveElement extends LitElement {
  /** The GraphQL URL; by default that of the coordinator that served this script. */
  @textProperty endpoint = "";
  /** Setting a refused token again tries it again. */
  @property({ hasChanged: () => true }) token: Token = "";
  /** Stops all traffic. Changes made meanwhile arrive when it is unset. */
  @property({ type: Boolean }) paused = false;
  /** "light" or "dark"; by default the page's. */
  @textProperty theme = "";

  /** The latest connection, which is kept while paused for what it last knew. */
  protected connection?: Connection;
  /** Why the element's own work fails, on a connection that is live. */
  @state() protected problem = "";

  #joined = false;
  #wasOperator = false;
  /** The connection of a replaced token, whose data stays until the new token proves to have the same role. */
  #replaced?: Connection;
  /** The details of the last events, which are not repeated. */
  #announced: { state?: ConnectionState; discovery?: Discovery } = {};
  /** When the data was last known to be current. */
  #currentAt?: number;
  #working?: { session: Session; stop: AbortController };
  #ticker?: ReturnType<typeof setInterval>;
  #states = this.attachInternals().states;
  #redraw = () => this.requestUpdate();

  /** Keeps the element's data current until the session ends. It is called again if it rejects. */
  protected async work(_session: Session): Promise<void> {}

  /** Drops data that came from another endpoint, or that the present token may not read. */
  protected forget(): void {}

  /** The coordinator's clock, against which its times are read. */
  protected get now(): number {
    return Date.now() + (this.connection?.skew ?? 0);
  }

  protected get url(): string {
    if (!this.endpoint) return new URL("../graphql", import.meta.url).href;
    return URL.canParse(this.endpoint, document.baseURI) ? new URL(this.endpoint, document.baseURI).href : this.endpoint;
  }

  /** Whether what is shown is live, and if not, why. */
  protected get liveness(): ConnectionState | "paused" {
    return this.paused ? "paused" : (this.connection?.state ?? "connecting");
  }

  override connectedCallback(): void {
    super.connectedCallback();
    watchPageTheme(this.#redraw);
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    unwatchPageTheme(this.#redraw);
    this.#leave();
    this.#announced = {};
  }

  protected override willUpdate(changed: PropertyValues): void {
    this.#states.clear();
    this.#states.add(this.theme || pageTheme() || "inherited");

    const wanted = this.isConnected && !this.paused;
    const outdated = this.connection?.serves(this.url, this.token) === false;
    if (outdated || !wanted) this.#leave();
    if (outdated && wanted && this.token && !changed.has("endpoint")) {
      this.#replaced ??= this.connection;
    } else if (outdated || changed.has("endpoint")) {
      this.#leave();
      this.connection = undefined;
      this.#announced = {};
      this.#dropData();
    }
    if (!wanted) this.#announced = {};
    if (this.#joined && changed.has("token")) this.connection!.start();
    if (wanted && !this.#joined) {
      this.#joined = true;
      this.connection = Connection.join(this.url, this.token, this);
      this.#ticker = setInterval(this.#redraw, 1000);
      this.connectionChanged();
    }
  }

  /** Called by the connection. */
  connectionChanged(): void {
    const { state, session, discovery, operator, failure } = this.connection!;
    this.requestUpdate();
    // No event marks a change of token: a host that makes a new function at each render would loop.
    if (this.#replaced && state === "disconnected" && failure?.code === overdue) return this.forget();
    if (this.#replaced && state === "connecting") return;
    const sameRights = state === "live" && operator === this.#replaced?.operator;
    // One function may return tokens of different roles.
    const demoted = state === "live" && this.#wasOperator && !operator;
    if (state === "live") this.#wasOperator = operator;
    if (state === "unauthenticated" || demoted || (this.#replaced && !sameRights)) this.#dropData();
    if (sameRights && withoutTimes(discovery) === withoutTimes(this.#announced.discovery)) this.#announced.discovery = discovery;
    this.#replaced = undefined;
    if (session !== this.#working?.session) this.restartWork();
    this.#announce(state, discovery);
  }

  #announce(state: ConnectionState, discovery?: Discovery): void {
    const before = this.#announced;
    this.#announced = { state, discovery };
    if (state !== before.state) this.emit("rollcall-connection", { state });
    if (state === "live" && discovery !== before.discovery) this.emit("rollcall-status", discovery!);
  }

  #dropData(): void {
    this.#replaced = this.#currentAt = undefined;
    this.problem = "";
    this.forget();
  }

  protected restartWork(): void {
    this.#currentAt = this.#working?.session.heardAt() ?? this.#currentAt;
    this.#working?.stop.abort();
    const session = this.#joined ? this.connection?.session : undefined;
    this.#working = session && { session, stop: new AbortController() };
    if (this.#working) void this.#keepWorking(this.#working.session.until(this.#working.stop.signal));
  }

  async #keepWorking(session: Session): Promise<void> {
    const backoff = new Backoff();
    let failedBefore = false;
    while (!session.signal.aborted) {
      const attempt = new AbortController();
      const settled = setTimeout(() => {
        failedBefore = false;
        this.problem = "";
      }, settleTime);
      const failure = await this.work(session.until(attempt.signal)).catch(asFailure);
      attempt.abort();
      if (!failure) return;
      clearTimeout(settled);
      if (session.signal.aborted) return;
      if (failure.code === "UNAUTHENTICATED") return session.end(failure);
      if (failedBefore) this.problem = failure.message;
      failedBefore = true;
      await backoff.wait(session.signal);
    }
  }

  #leave(): void {
    if (!this.#joined) return;
    this.#joined = false;
    clearInterval(this.#ticker);
    this.restartWork();
    this.connection?.leave(this);
  }

  /** Events bubble, but do not leave a shadow root: one element inside another stays quiet. */
  protected emit<Name extends keyof Events>(name: Name, detail: Events[Name]["detail"]): void {
    this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));
  }

  /** Whether the coordinator knows of apps. */
  protected get attached(): boolean {
    return this.connection?.discovery?.attached ?? false;
  }

  /** Set while the element is connected. */
  protected get session(): Session | undefined {
    return this.#working?.session;
  }

  /** The session in which to act, if the viewer may. */
  protected get operatorSession(): Session | undefined {
    return this.connection?.operator ? this.#working?.session : undefined;
  }

  /** Says why what is shown may be out of date. */
  protected renderTrouble() {
    const { failure, discovery } = this.connection ?? {};
    const state = this.liveness;
    const age = this.#currentAt ? `This is the view of ${moment(this.#currentAt)}.` : "";
    const nested = (this.getRootNode() as ShadowRoot).host instanceof LiveElement;
    const alert = (title: string, text: string) => html`<p class="notice bad" role="alert"><b>${title}</b> ${text}</p>`;
    // A nested element leaves connection and database problems for the outer one to show.
    if (nested && (state !== "live" || discovery?.databaseError)) return nothing;
    if (state === "live") return this.problem ? alert("Not up to date; retrying.", this.problem) : nothing;
    if (state === "unauthenticated") return alert("A valid token is needed.", this.token ? "This one is wrong or has expired." : "");
    if (state === "paused") return html`<p class="notice off" role="status"><b>Paused.</b> ${age}</p>`;
    return state === "disconnected" ? alert("Disconnected.", `${failure?.message} ${age} Retrying.`) : nothing;
  }
}
