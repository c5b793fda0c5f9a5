import { type AppList, readApps } from "./apps.ts";
import { readCapacity } from "./capacity.ts";
import type { Drain } from "./drain.ts";
import { EventLog } from "./event-log.ts";
import { Feed } from "./feed.ts";
import { Recurring } from "./recurring.ts";
import { Roster } from "./roster.ts";
import type { Session } from "./session.ts";
import { Sweep } from "./sweep.ts";
import type { Capacity, Change, Row } from "./types.ts";

export interface FleetReader {
  /** Whether the coordinator knows of apps. */
  attached(): boolean;
  inSight(): readonly Row[];
  wantsArchived(): boolean;
  loaded(rows: readonly Row[]): void;
  changed(change: Change): void;
  updated(): void;
}

/** Everything that the fleet element shows, and the work that keeps it current. */
export class FleetData {
  readonly roster: Roster;
  readonly sweep: Sweep;
  readonly log = new EventLog(200);
  readonly drains = new Set<Drain>();
  capacity?: Capacity[];
  /** The apps on LOST workers; undefined until they are read, and without `attached`. */
  affected?: AppList;

  #feed: Feed;
  /** The LOST workers and their counts of apps, as of the last publication. */
  #lost = "";

  readonly archived = new Recurring(() => 60_000, async (session) => {
    if (this.roster.loaded && this.reader.wantsArchived()) await this.roster.read(session, { archived: true });
  });

  #inSight = new Recurring(() => 5000, async (session) => {
    const authority = this.reader.inSight().map((row) => row.authority);
    if (authority.length) await this.roster.read(session, { authority });
  });

  #capacity = new Recurring(() => 5000, async (session) => {
    this.capacity = await readCapacity(session);
    this.reader.updated();
  });

  #affected = new Recurring(() => 30_000, async (session) => {
    if (!this.roster.loaded || !this.reader.attached()) return;
    const lost = this.roster.rows.filter((row) => row.status === "LOST" && row.apps?.count !== 0);
    this.affected = await readApps(session, lost.map((row) => row.authority));
    this.reader.updated();
  });

  #draining = new Recurring(() => 1000, async (session) => {
    for (const drain of this.drains) {
      await drain.look(session);
      if (drain.state === "over") this.drains.delete(drain);
      this.reader.updated();
    }
  });

  constructor(private readonly reader: FleetReader) {
    this.roster = new Roster(reader.attached, () => this.#published());
    this.sweep = new Sweep(this.roster);
    this.#feed = new Feed({
      load: async (session) => {
        const cursor = await this.log.load(session);
        await this.roster.load(session);
        for (const job of [this.archived, this.#affected]) job.hurry();
        reader.loaded(this.roster.rows);
        return cursor;
      },
      apply: (change) => {
        this.log.add(change.event);
        this.roster.apply(change.worker);
        reader.changed(change);
      },
    });
  }

  /** Rejects when any part of the work fails. */
  async follow(session: Session): Promise<void> {
    const jobs = [this.sweep, this.archived, this.#inSight, this.#capacity, this.#affected, this.#draining];
    await Promise.all([this.#feed.follow(session), ...jobs.map((job) => job.run(session))]);
  }

  #published(): void {
    const lost = JSON.stringify(this.roster.rows.filter((row) => row.status === "LOST").map((row) => [row.authority, row.apps?.count]));
    if (lost !== this.#lost) for (const job of [this.#affected, this.#capacity]) job.hurry();
    this.#lost = lost;
    this.reader.updated();
  }
}
