import { DiscoveryChanges, Hello } from "./operations.ts";
import { asFailure, Failure, Session, silent, unreachable } from "./session.ts";
import { readToken, type Token } from "./token.ts";
import type { Discovery } from "./types.ts";
import { Backoff } from "./wait.ts";

/** For each step of connecting. Short, so that an attempt that hangs soon makes way for the next. */
const stepTimeout = 15_000;
/** How long the state may be "connecting" before that counts as trouble. */
const connectingLimit = 3000;

/** The code of an attempt that is late, and still under way. */
export const overdue = "OVERDUE";

export type ConnectionState = "connecting" | "live" | "disconnected" | "unauthenticated";

export interface Member {
  connectionChanged(): void;
}

/** Keeps a session open to one endpoint, with one token or token function, for as long as it has members. */
export class Connection {
  static #all = new Set<Connection>();

  /** A token that was refused is tried again for the newcomer. */
  static join(endpoint: string, token: Token, member: Member): Connection {
    const connection = [...Connection.#all].find((other) => other.serves(endpoint, token)) ?? new Connection(endpoint, token);
    Connection.#all.add(connection);
    connection.start();
    connection.#members.add(member);
    return connection;
  }

  state: ConnectionState = "connecting";
  /** Why the state is not "live". */
  failure?: Failure;
  /** Set while the state is "live". */
  session?: Session;
  discovery?: Discovery;
  operator = false;
  /** How far the coordinator's clock is ahead of ours, in milliseconds. */
  skew = 0;

  #members = new Set<Member>();
  #closing = new AbortController();
  #running = false;
  /** What the attempt under way is waiting for. */
  #awaited = "";
  #overdue?: ReturnType<typeof setTimeout>;

  private constructor(private readonly endpoint: string, private readonly token: Token) {}

  serves(endpoint: string, token: Token): boolean {
    return endpoint === this.endpoint && (token || "") === (this.token || "");
  }

  /** Connects, unless it is connected or still trying. */
  start(): void {
    if (this.#running) return;
    this.#running = true;
    this.#enter("connecting");
    void this.#run();
  }

  leave(member: Member): void {
    this.#members.delete(member);
    if (this.#members.size > 0) return;
    Connection.#all.delete(this);
    clearTimeout(this.#overdue);
    this.#closing.abort();
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    const backoff = new Backoff();
    while (!signal.aborted) {
      this.failure = await this.#serve().catch(asFailure);
      if (signal.aborted) return;
      const wasLive = this.session !== undefined;
      this.session = undefined;
      // Sessions end routinely, as tokens expire: raise no alarm unless the next one fails.
      if (wasLive && this.failure.code !== silent) this.#enter("connecting");
      else if (this.failure.code !== "UNAUTHENTICATED") this.#enter("disconnected");
      else {
        this.discovery = undefined;
        this.operator = false;
        this.#running = typeof this.token === "function";
        this.#enter("unauthenticated");
        if (typeof this.token !== "function") return;
      }
      await backoff.wait(signal);
    }
  }

  /** Rejects when the session ends. */
  async #serve(): Promise<never> {
    if (!URL.canParse(this.endpoint)) throw new Failure(`The endpoint ${this.endpoint} is not a URL; write it as https://rollcall.example.com/graphql.`);
    this.#awaited = "The page's token function";
    const token = await readToken(this.token, stepTimeout);
    this.#awaited = "The coordinator";
    const session = Session.open(this.endpoint, token, this.#closing.signal);
    try {
      // HTTP says why a token is refused; a socket only closes.
      const { viewer, discoveryStatus } = await session.request(Hello, {}, stepTimeout).catch((failure) => this.#blameOrigin(failure));
      this.operator = viewer.role === "OPERATOR";
      this.skew = Date.parse(discoveryStatus.serverTime) - Date.now();
      return await session.subscribe(DiscoveryChanges, {}, ({ discoveryStatusChanged }) => {
        this.discovery = discoveryStatusChanged;
        this.session = session;
        this.#enter("live");
      });
    } catch (error) {
      session.end(asFailure(error));
      throw error;
    }
  }

  /** To a page, a refused origin looks like a dead network. The embed script, which every origin may read, tells them apart. */
  async #blameOrigin(failure: Failure): Promise<never> {
    if (failure.code !== unreachable || new URL(this.endpoint).origin === location.origin) throw failure;
    const signal = AbortSignal.any([this.#closing.signal, AbortSignal.timeout(stepTimeout)]);
    const script = await fetch(new URL("embed/rollcall.js", this.endpoint), { method: "HEAD", cache: "no-store", signal }).catch(() => undefined);
    throw script?.ok ? new Failure(`The coordinator refuses this page; start it with --allow-origin ${location.origin}.`) : failure;
  }

  #enter(state: ConnectionState): void {
    this.state = state;
    clearTimeout(this.#overdue);
    if (state === "connecting") {
      this.#overdue = setTimeout(() => {
        this.failure = new Failure(`${this.#awaited} has not answered.`, overdue);
        this.#enter("disconnected");
      }, connectingLimit);
    }
    for (const member of this.#members) member.connectionChanged();
  }
}
