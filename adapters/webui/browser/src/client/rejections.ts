import { Rejections } from "./operations.ts";
import { Recurring } from "./recurring.ts";
import type { Session } from "./session.ts";
import type { Rejection } from "./types.ts";

const firstPage = 100;
const longestPage = 1000;

/** The rejected records or the stale ones, as far as they have been asked for. */
export class RejectionList {
  records: readonly Rejection[] = [];
  /** Whether the coordinator lists no more than these. */
  ended = true;
  readonly reading = new Recurring(() => 5000, (session) => this.#read(session));

  #wanted = firstPage;

  constructor(private readonly stale: boolean, private readonly total: () => number, private readonly updated: () => void) {}

  extend(): void {
    this.#wanted = this.records.length + longestPage;
    this.reading.hurry();
  }

  async #read(session: Session): Promise<void> {
    const records: Rejection[] = [];
    let ended = this.total() === 0;
    while (!ended && records.length < this.#wanted) {
      const limit = Math.min(longestPage, this.#wanted - records.length);
      const { rejectedRecords } = await session.request(Rejections, { stale: this.stale, limit, offset: records.length });
      ended = records.push(...rejectedRecords) >= this.total() || rejectedRecords.length < limit;
    }
    this.records = records;
    this.ended = ended;
    this.updated();
  }
}
