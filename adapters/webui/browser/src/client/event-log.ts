import { Events } from "./operations.ts";
import type { Session } from "./session.ts";
import type { WorkerEvent } from "./types.ts";

const olderPage = 200;

/** The latest events of the fleet or of one worker, and as many older ones as have been asked for. */
export class EventLog {
  /** Whether there are events before those in `events`. */
  hasOlder = false;

  #events: readonly WorkerEvent[] = [];
  /** Oldest first. They join the rest when that is read, so that a burst costs one copy. */
  #added: WorkerEvent[] = [];
  #limit = 0;

  constructor(private readonly firstPage: number, private readonly authorities?: string[]) {}

  /** Newest first. The array is replaced whenever it changes. */
  get events(): readonly WorkerEvent[] {
    this.#merge();
    return this.#events;
  }

  /** Starts afresh, and returns the cursor to follow from. */
  async load(session: Session): Promise<string> {
    const { workerHistory } = await session.request(Events, { authorities: this.authorities, first: this.firstPage });
    this.#events = workerHistory.nodes;
    this.#added = [];
    this.#limit = olderPage;
    this.hasOlder = workerHistory.pageInfo.hasNextPage;
    return workerHistory.eventCursor;
  }

  add(event: WorkerEvent): void {
    if (this.#added.push(event) > this.#limit) this.#merge();
  }

  async loadOlder(session: Session): Promise<void> {
    const oldest = this.events.at(-1);
    // With room to spare, so that new events do not at once push out what was asked for.
    this.#limit = this.events.length + 5 * olderPage;
    const { workerHistory } = await session.request(Events, { authorities: this.authorities, first: olderPage, after: oldest?.cursor });
    if (this.events.at(-1) !== oldest) return;
    this.#events = this.events.concat(workerHistory.nodes);
    this.hasOlder = workerHistory.pageInfo.hasNextPage;
  }

  #merge(): void {
    if (this.#added.length === 0) return;
    const all = this.#added.splice(0).reverse().concat(this.#events);
    this.hasOlder ||= all.length > this.#limit;
    this.#events = all.slice(0, this.#limit);
  }
}
