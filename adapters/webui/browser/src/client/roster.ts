import { Activity, Rows } from "./operations.ts";
import type { Session } from "./session.ts";
import type { Change, Row, WorkerEvent } from "./types.ts";

export const keptEvents = 200;
const batchDelay = 100;

/** Orders text as people do: "edge-9" before "edge-10". */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The whole fleet and its latest events. Changes are published in batches, each as new arrays. */
export class Roster {
  /** In the order of their authorities. */
  rows: readonly Row[] = [];
  /** Newest first. */
  events: readonly WorkerEvent[] = [];
  loaded = false;

  #byAuthority = new Map<string, Row>();
  #authorities: string[] = [];
  #unpublished: WorkerEvent[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  /** For each read under way, the workers that changed meanwhile, whose rows it must not overwrite. */
  #overtaken = new Set<Set<string>>();

  constructor(private readonly published: () => void) {}

  /** Reads everything, and returns the cursor to follow from. */
  async load(session: Session): Promise<string> {
    const { workerHistory } = await session.request(Activity, { first: keptEvents });
    await this.read(session);
    this.events = workerHistory.nodes;
    this.#unpublished = [];
    this.loaded = true;
    this.#publish();
    return workerHistory.eventCursor;
  }

  /** Reads these workers again, or all. Slot use and warnings change without an event. */
  async read(session: Session, authorities?: string[]): Promise<void> {
    const overtaken = new Set<string>();
    const unseen = new Set(authorities ?? this.#byAuthority.keys());
    this.#overtaken.add(overtaken);
    try {
      let after: string | null = null;
      do {
        const { workers }: NonNullable<typeof Rows.types>[0] = await session.request(Rows, { authorities, after });
        for (const row of workers.nodes) {
          unseen.delete(row.authority);
          if (!overtaken.has(row.authority)) this.#put(row);
        }
        after = workers.pageInfo.hasNextPage ? workers.pageInfo.endCursor : null;
      } while (after);
    } finally {
      this.#overtaken.delete(overtaken);
    }
    for (const authority of unseen) if (!overtaken.has(authority)) this.#byAuthority.delete(authority);
    this.#authorities = this.#authorities.filter((authority) => this.#byAuthority.has(authority));
    this.#publishSoon();
  }

  apply({ event, worker }: Change): void {
    for (const overtaken of this.#overtaken) overtaken.add(worker.authority);
    // Asking for warnings with each event would cost the server a query for each.
    const known = this.#byAuthority.get(worker.authority)?.warnings ?? [];
    const warnings = known.filter(({ code }) => worker.status === "ALIVE" || (worker.status === "LOST" && code === "FLAPPING"));
    this.#put({ ...worker, warnings });
    this.#unpublished.push(event);
  }

  #put(row: Row): void {
    if (!this.#byAuthority.has(row.authority)) this.#authorities.push(row.authority);
    this.#byAuthority.set(row.authority, row);
    this.#publishSoon();
  }

  #publishSoon(): void {
    this.#timer ??= setTimeout(() => this.#publish(), batchDelay);
  }

  #publish(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // All but the newcomers are in order already, so this is close to linear.
    this.rows = this.#authorities.sort(naturally).map((authority) => this.#byAuthority.get(authority)!).filter((row) => !row.archived);
    this.events = this.#unpublished.splice(0).reverse().concat(this.events).slice(0, keptEvents);
    this.published();
  }
}
