// The playground's subscriptions. GraphiQL's own retry in silence, and skip what happened meanwhile.
import type { FetcherParams, Observable } from "@graphiql/toolkit";
import { type DocumentNode, Kind, print, valueFromASTUntyped, visit } from "graphql";
import { Connection, type Member } from "../client/connection.ts";
import { asFailure, type Failure, type Operation, type Session } from "../client/session.ts";

const keptAnswers = 100;
const resumable = new Set(["workerChanged", "workerSpecChanged", "workerStatusChanged"]);
const Latest: Operation<{ workerHistory: { eventCursor: string } }, object> = "{ workerHistory(first: 1) { eventCursor } }";
/** Added to each subscription and taken out of its answers, since the user may not have selected the cursor. */
const cursorField = { kind: Kind.FIELD, alias: { kind: Kind.NAME, value: "resumeCursor" }, name: { kind: Kind.NAME, value: "cursor" } };

type Answer = Record<string, { resumeCursor?: string }>;

interface Observer {
  next(result: object): void;
  complete(): void;
}

export interface Subscription {
  endpoint: string;
  token: string;
  /** One operation, and its fragments. */
  document: DocumentNode;
  variables: FetcherParams["variables"];
}

/** Runs a subscription across breaks until the signal aborts. Each result has its state and the latest answers. */
export function watch(subscription: Subscription, signal: AbortSignal): Observable<object> {
  return {
    subscribe(observer: unknown) {
      const watcher = new Watcher(subscription, observer as Observer);
      signal.addEventListener("abort", watcher.unsubscribe);
      return watcher;
    },
  };
}

class Watcher implements Member {
  #connection: Connection;
  #stopping = new AbortController();
  #session?: Session;
  #cursor?: string;
  #answers: Answer[] = [];

  constructor(
    private readonly subscription: Subscription,
    private readonly observer: Observer,
  ) {
    this.#connection = Connection.join(subscription.endpoint, subscription.token, this);
    this.#show("Connecting.");
    queueMicrotask(() => this.connectionChanged());
  }

  unsubscribe = (): void => this.#stop();

  connectionChanged(): void {
    const { state, failure, session } = this.#connection;
    if (this.#stopping.signal.aborted || (session && session === this.#session)) return;
    this.#session = session;
    if (session) void this.#follow(session);
    else if (state === "unauthenticated") this.#stop(failure);
    else if (state === "connecting") this.#show("Connecting.");
    else this.#show(`Disconnected. ${failure?.message} Retrying, with no gap.`);
  }

  async #follow(shared: Session): Promise<void> {
    const session = shared.until(this.#stopping.signal);
    try {
      const latest = this.#cursor ?? (await session.request(Latest, {})).workerHistory.eventCursor;
      const { query, variables, after } = resume(this.subscription, this.#cursor, latest);
      this.#cursor = after;
      this.#show("Live.");
      await session.subscribe<Answer, object>(query, variables, (answer) => {
        for (const payload of Object.values(answer)) {
          this.#cursor = payload.resumeCursor ?? this.#cursor;
          delete payload.resumeCursor;
        }
        this.#answers = [answer, ...this.#answers].slice(0, keptAnswers);
        this.#show("Live.");
      });
    } catch (error) {
      // The connection replaces a session that has ended.
      if (!session.signal.aborted) this.#stop(asFailure(error));
    }
  }

  #show(state: string, failure?: Failure): void {
    const errors = failure && [{ message: failure.message, extensions: { code: failure.code } }];
    this.observer.next({ state, errors, newestFirst: this.#answers });
  }

  #stop(failure?: Failure): void {
    if (this.#stopping.signal.aborted) return;
    this.#stopping.abort();
    this.#connection.leave(this);
    this.#show("Stopped.", failure);
    this.observer.complete();
  }
}

/** Rewrites a subscription to start after `cursor` or, without one, after its own `after` or else `latest`. */
function resume({ document, variables: given }: Subscription, cursor: string | undefined, latest: string) {
  const variables = { ...given };
  let after = cursor ?? latest;
  const rewritten = visit(document, {
    VariableDefinition({ variable: { name }, defaultValue }) {
      if (defaultValue && !(name.value in variables)) variables[name.value] = valueFromASTUntyped(defaultValue);
    },
    Field: {
      leave(field) {
        if (!resumable.has(field.name.value) || !field.selectionSet) return;
        const own = field.arguments?.find(({ name }) => name.value === "after");
        after = cursor ?? ((own && valueFromASTUntyped(own.value, variables)) as string | undefined) ?? latest;
        // A variable stays in place, since an unused one is an error.
        const variable = own?.value.kind === Kind.VARIABLE ? own.value : undefined;
        if (variable) variables[variable.name.value] = after;
        const argument = { kind: Kind.ARGUMENT, name: { kind: Kind.NAME, value: "after" }, value: variable ?? { kind: Kind.STRING, value: after } };
        return {
          ...field,
          arguments: [...(field.arguments ?? []).filter((other) => other !== own), argument],
          selectionSet: { ...field.selectionSet, selections: [...field.selectionSet.selections, cursorField] },
        };
      },
    },
  });
  return { query: print(rewritten), variables, after };
}
