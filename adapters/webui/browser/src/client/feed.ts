import { Changes } from "./operations.ts";
import { asFailure, type Session } from "./session.ts";
import type { Change } from "./types.ts";

export interface Follower {
  /** Only this worker's changes are wanted. */
  authority?: string;
  /** Reads a snapshot, and returns an event cursor from no later than its start. */
  load(session: Session): Promise<string>;
  apply(change: Change): void;
}

/** A snapshot and then every change after it, with no gap and no repeat from one session to the next. */
export class Feed {
  #cursor?: string;

  constructor(private readonly follower: Follower) {}

  /** Rejects when the stream ends. Call it again to resume. */
  async follow(session: Session): Promise<never> {
    this.#cursor ??= await this.follower.load(session);
    try {
      return await session.subscribe(Changes, { after: this.#cursor, authority: this.follower.authority }, ({ workerChanged }) => {
        this.#cursor = workerChanged.event.cursor;
        this.follower.apply(workerChanged);
      });
    } catch (error) {
      if (asFailure(error).code === "CURSOR_EXPIRED") this.#cursor = undefined;
      throw error;
    }
  }
}
