import { type AppList, readApps } from "./apps.ts";
import { EventLog } from "./event-log.ts";
import { Feed } from "./feed.ts";
import { WorkerDetail } from "./operations.ts";
import { Recurring } from "./recurring.ts";
import type { Session } from "./session.ts";
import type { Change, Detail } from "./types.ts";

/** Heartbeats, slot use, apps and warnings change without an event. */
const rereadInterval = 10_000;

export interface WorkerReader {
  attached(): boolean;
  windowSeconds(): number;
  changed(change: Change): void;
  updated(): void;
}

/** Everything that is shown of one worker, and the work that keeps it current. */
export class WorkerData {
  /** Null if there is no such worker; undefined until that is known. */
  worker?: Detail | null;
  apps?: AppList;
  readonly log: EventLog;
  readonly reading = new Recurring(() => rereadInterval, (session) => this.#read(session));

  #feed: Feed;
  /** A read before the feed has its cursor could miss a change. */
  #following = false;

  constructor(private readonly authority: string, private readonly reader: WorkerReader) {
    this.log = new EventLog(20, [authority]);
    this.#feed = new Feed({
      authority,
      load: async (session) => {
        const cursor = await this.log.load(session);
        this.#following = true;
        this.reading.hurry();
        return cursor;
      },
      apply: (change) => {
        this.log.add(change.event);
        this.reading.hurry();
        reader.changed(change);
      },
    });
  }

  async follow(session: Session): Promise<void> {
    await Promise.all([this.#feed.follow(session), this.reading.run(session)]);
  }

  async #read(session: Session): Promise<void> {
    if (!this.#following) return;
    const [{ workers }, apps] = await Promise.all([
      session.request(WorkerDetail, { authority: this.authority, windowSeconds: this.reader.windowSeconds() }),
      this.reader.attached() ? readApps(session, [this.authority]) : undefined,
    ]);
    this.worker = workers.nodes[0] ?? null;
    this.apps = apps;
    this.reader.updated();
  }
}
