import type { Session } from "./session.ts";
import { every } from "./wait.ts";

const tick = 100;

/** A job that recurs while the page is in sight. Its schedule outlives sessions, which may be shorter than its pause. */
export class Recurring {
  #dueAt = 0;

  /** `pause` is asked after each run, for the milliseconds until the next. */
  constructor(private readonly pause: () => number, private readonly job: (session: Session) => Promise<unknown>) {}

  /** Has the job run again at once, or as soon as the present run ends. */
  hurry(): void {
    this.#dueAt = 0;
  }

  /** Ends with the session, and rejects if the job does. */
  run(session: Session): Promise<void> {
    return every(tick, session.signal, async () => {
      if (document.hidden || performance.now() < this.#dueAt) return;
      this.#dueAt = Infinity;
      try {
        await this.job(session);
        this.#dueAt &&= performance.now() + this.pause();
      } catch (error) {
        this.hurry();
        throw error;
      }
    });
  }
}
