import { Recurring } from "./recurring.ts";
import type { Roster } from "./roster.ts";
import type { Session } from "./session.ts";

const shortestPause = 5000;
const longestPause = 120_000;
/** A sweep rests this many times as long as it took, which leaves the coordinator to other readers. */
const rest = 10;

/** Reads every row again, since warnings, slots and apps change without an event. It goes by pages, so that a new session resumes it. */
export class Sweep {
  /** When the last whole sweep ended, by `Date.now`. */
  endedAt = Date.now();

  #after: string | null = null;
  #spent = 0;
  #pause = shortestPause;
  #pages = new Recurring(() => (this.#after ? 0 : this.#pause), (session) => this.#readPage(session));
  /** The roster's own load stands for the first sweep. */
  #begun = false;

  constructor(private readonly roster: Roster) {}

  run(session: Session): Promise<void> {
    return this.#pages.run(session);
  }

  async #readPage(session: Session): Promise<void> {
    if (!this.#begun || !this.roster.loaded) return void (this.#begun = true);
    const start = performance.now();
    this.#after = (await this.roster.readPage(session, { archived: false }, this.#after)).next;
    this.#spent += performance.now() - start;
    if (this.#after) return;
    this.endedAt = Date.now();
    this.#pause = Math.min(longestPause, Math.max(shortestPause, rest * this.#spent));
    this.#spent = 0;
  }
}
