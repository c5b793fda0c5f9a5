import { Apps } from "./operations.ts";
import type { Session } from "./session.ts";

/** The wait for the apps of cordoned workers to close. */
export class Drain {
  /** "interrupted" means that a worker has lost its cordon, so it may get new apps; "over" is the same after "drained". */
  state: "waiting" | "drained" | "interrupted" | "over" = "waiting";
  /** The workers that still have apps; undefined before the first look. */
  remaining?: { authority: string; apps: number }[];
  uncordoned: string[] = [];

  constructor(readonly authorities: string[]) {}

  /** Believes the second look in a row that finds no app, since Backend.AI may have been placing one as the cordon was set. */
  async look(session: Session): Promise<void> {
    if (this.state === "interrupted") return;
    const { workers } = await session.request(Apps, { authorities: this.authorities, workers: this.authorities.length, first: 1 });
    const wasEmpty = this.remaining?.length === 0;
    this.uncordoned = workers.nodes.filter(({ cordoned }) => !cordoned).map(({ authority }) => authority);
    // A count may be some seconds old, and a list is not.
    this.remaining = workers.nodes
      .filter(({ apps }) => apps.nodes?.length !== 0)
      .map(({ authority, apps }) => ({ authority, apps: Math.max(apps.count, 1) }));
    if (this.uncordoned.length) this.state = this.state === "drained" ? "over" : "interrupted";
    else this.state = wasEmpty && this.remaining.length === 0 ? "drained" : "waiting";
  }
}
