import { DiscoveryChanges, Hello } from "./operations.ts";
import { asFailure, Failure, Session, silent } from "./session.ts";
import type { Discovery } from "./types.ts";
import { Backoff } from "./wait.ts";

/** Short, so that an attempt on a dead network soon makes way for the next. */
const helloTimeout = 15_000;

/** A token, or a function that is asked for one before each connection. */
export type Token = string | null | undefined | (() => string | Promise<string>);

export type ConnectionState = "connecting" | "live" | "disconnected" | "unauthenticated";

export interface Member {
  readonly token: Token;
  connectionChanged(): void;
}

/** Keeps a session open to one endpoint for as long as it has members. */
export class Connection {
  static #all = new Map<string, Connection>();

  /** Callbacks all count as one token, because frameworks make a new function at each render. */
  static key(endpoint: string, token: Token): string {
    return JSON.stringify([endpoint, typeof token === "function" ? null : (token ?? "")]);
  }

  static join(endpoint: string, member: Member): Connection {
    const key = Connection.key(endpoint, member.token);
    const shared = Connection.#all.get(key);
    const connection = shared ?? new Connection(key, endpoint);
    connection.#members.add(member);
    if (!shared) {
      Connection.#all.set(key, connection);
      void connection.#run();
    }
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
  /** When the last session ended, on our clock. */
  endedAt?: number;

  #members = new Set<Member>();
  #closing = new AbortController();

  private constructor(readonly key: string, private readonly endpoint: string) {}

  leave(member: Member): void {
    this.#members.delete(member);
    if (this.#members.size > 0) return;
    Connection.#all.delete(this.key);
    this.#closing.abort();
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    const backoff = new Backoff();
    while (!signal.aborted) {
      const token = [...this.#members][0]!.token;
      this.failure = await this.#serve(token).catch(asFailure);
      if (signal.aborted) return;
      const wasLive = this.session !== undefined;
      this.session = undefined;
      if (wasLive) this.endedAt = Date.now();
      // Sessions end routinely, as tokens expire: raise no alarm unless the next one fails.
      if (wasLive && this.failure.code !== silent) this.#enter("connecting");
      else this.#enter(this.failure.code === "UNAUTHENTICATED" ? "unauthenticated" : "disconnected");
      if (this.state === "unauthenticated" && typeof token !== "function") return;
      await backoff.wait(signal);
    }
  }

  /** Rejects when the session ends. */
  async #serve(token: Token): Promise<never> {
    const text = (typeof token === "function" ? await token() : token)?.trim() ?? "";
    if (/[^ -~]/.test(text)) throw new Failure("A browser can send only an ASCII token.", "UNAUTHENTICATED");
    const session = Session.open(this.endpoint, text, this.#closing.signal);
    try {
      // HTTP says why a token is refused; a socket only closes.
      const { viewer, discoveryStatus } = await session.request(Hello, {}, helloTimeout);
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

  #enter(state: ConnectionState): void {
    this.state = state;
    for (const member of this.#members) member.connectionChanged();
  }
}
