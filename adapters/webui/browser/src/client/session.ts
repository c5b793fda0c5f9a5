import { type Client, createClient } from "graphql-ws";

/** A GraphQL document that carries the types of its answer and its variables. */
export type Operation<Answer, Variables> = string & { readonly types?: [Answer, Variables] };

const pingInterval = 5000;
const pongTimeout = 10_000;
/** Longer than the minute that the coordinator allows a refresh. */
const requestTimeout = 90_000;

/** A failure, with the server's `extensions.code` if it gave one. */
export class Failure extends Error {
  constructor(message: string, readonly code?: string) {
    super(message);
  }
}

/** The code of a connection that is open but has stopped answering. */
export const silent = "SILENT";
/** The code of a request that got no answer which the page may read. */
export const unreachable = "UNREACHABLE";

export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (Array.isArray(error)) return new Failure(error[0]?.message, error[0]?.extensions?.code);
  return new Failure(error instanceof Error ? error.message : "The WebSocket closed.");
}

/** One token's use of an endpoint: queries over HTTP, subscriptions over one socket. It ends when `signal` aborts. */
export class Session {
  private constructor(
    private readonly endpoint: string,
    private readonly headers: Record<string, string>,
    private readonly socket: Client,
    readonly signal: AbortSignal,
    /** Ends the session for all who share it. */
    readonly end: (why: Failure) => void,
    /** When the socket last carried something from the coordinator, on our clock. */
    readonly heardAt: () => number,
  ) {}

  static open(endpoint: string, token: string, until: AbortSignal): Session {
    const ending = new AbortController();
    const signal = AbortSignal.any([until, ending.signal]);
    const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
    const end = (why: Failure) => ending.abort(why);

    let heardAt = 0;
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const expectAnswer = () => {
      heardAt = Date.now();
      clearTimeout(watchdog);
      watchdog = setTimeout(() => end(new Failure("The coordinator stopped answering.", silent)), pingInterval + pongTimeout);
    };
    const socket = createClient({
      url: endpoint.replace(/^http/, "ws"),
      connectionParams: headers,
      keepAlive: pingInterval,
      // Its own retries would repeat each subscription from a cursor that is out of date.
      retryAttempts: 0,
      lazyCloseTimeout: pongTimeout,
      on: {
        connecting: expectAnswer,
        message: expectAnswer,
        closed: (event) => end(asFailure(event)),
        error: (event) => end(asFailure(event)),
      },
    });
    signal.addEventListener("abort", () => {
      clearTimeout(watchdog);
      socket.terminate();
      // It rejects if the socket never opened, which leaves nothing to dispose of.
      Promise.resolve(socket.dispose()).catch(() => {});
    });
    return new Session(endpoint, headers, socket, signal, end, () => heardAt);
  }

  /** The same session, for work that also stops when another signal aborts. */
  until(signal: AbortSignal): Session {
    return new Session(this.endpoint, this.headers, this.socket, AbortSignal.any([this.signal, signal]), this.end, this.heardAt);
  }

  async request<Answer, Variables>(
    query: Operation<Answer, Variables>,
    variables: NoInfer<Variables>,
    timeout = requestTimeout,
  ): Promise<Answer> {
    const response = await fetch(this.endpoint, {
      method: "POST",
      headers: { ...this.headers, "Content-Type": "application/json" },
      body: JSON.stringify({ query, variables }),
      signal: AbortSignal.any([this.signal, AbortSignal.timeout(timeout)]),
    }).catch(() => {
      throw new Failure(`The coordinator at ${new URL(this.endpoint).host} cannot be reached.`, unreachable);
    });
    const body = await response.json().catch(() => undefined);
    this.signal.throwIfAborted();
    if (body?.errors?.length) throw asFailure(body.errors);
    if (body?.data) return body.data;
    throw new Failure(`The endpoint answered with HTTP ${response.status} and no data.`, response.status === 401 ? "UNAUTHENTICATED" : undefined);
  }

  /** Passes each answer to `receive`, and rejects when the stream ends. */
  subscribe<Answer, Variables extends object>(
    query: Operation<Answer, Variables>,
    variables: NoInfer<Variables>,
    receive: (answer: Answer) => void,
  ): Promise<never> {
    return new Promise((_, reject) => {
      this.signal.throwIfAborted();
      let open = true;
      const stop = (error: unknown) => {
        if (!open) return;
        open = false;
        unsubscribe();
        reject(asFailure(error));
      };
      const unsubscribe = this.socket.subscribe<Answer>({ query, variables: variables as Record<string, unknown> }, {
        next: ({ data, errors }) => (errors || !data ? stop(errors) : open && receive(data)),
        error: stop,
        complete: () => stop(new Failure("The coordinator ended the stream.")),
      });
      this.signal.addEventListener("abort", () => stop(this.signal.reason));
    });
  }
}
