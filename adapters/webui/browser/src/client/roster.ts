import { Rows } from "./operations.ts";
import type { Session } from "./session.ts";
import type { Row, Summary, WorkerFilter } from "./types.ts";

const batchDelay = 100;

/** Orders text as people do: "edge-9" before "edge-10". */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The fleet's workers. Changes are published in batches, each as new arrays. */
export class Roster {
  /** In the order of their authorities, without the archived. */
  rows: readonly Row[] = [];
  /** Those of the archived that have been read. */
  archived: readonly Row[] = [];
  loaded = false;

  #byAuthority = new Map<string, Row>();
  #authorities: string[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  /** For each read under way, the workers that changed meanwhile, whose rows it must not overwrite. */
  #overtaken = new Set<Set<string>>();

  /** `attached` tells whether apps can be counted. */
  constructor(private readonly attached: () => boolean, private readonly published: () => void) {}

  get(authority: string): Row | undefined {
    return this.#byAuthority.get(authority);
  }

  /** Reads all but the archived, and forgets any other. */
  async load(session: Session): Promise<void> {
    const seen = new Set(await this.read(session, { archived: false }));
    for (const authority of this.#authorities) if (!seen.has(authority)) this.#byAuthority.delete(authority);
    this.#authorities = [...this.#byAuthority.keys()];
    this.loaded = true;
    this.#publish();
  }

  /** Reads all that match, and returns their authorities. */
  async read(session: Session, filter: WorkerFilter): Promise<string[]> {
    const seen: string[] = [];
    let after: string | null = null;
    do {
      const page = await this.readPage(session, filter, after);
      seen.push(...page.authorities);
      after = page.next;
    } while (after);
    return seen;
  }

  async readPage(session: Session, filter: WorkerFilter, after: string | null): Promise<{ authorities: string[]; next: string | null }> {
    const overtaken = new Set<string>();
    this.#overtaken.add(overtaken);
    const { workers } = await session.request(Rows, { filter, after, attached: this.attached() }).finally(() => this.#overtaken.delete(overtaken));
    for (const row of workers.nodes) if (!overtaken.has(row.authority)) this.#put(row);
    return { authorities: workers.nodes.map((row) => row.authority), next: workers.pageInfo.hasNextPage ? workers.pageInfo.endCursor : null };
  }

  apply(worker: Summary): void {
    for (const overtaken of this.#overtaken) overtaken.add(worker.authority);
    // Asking for warnings and apps with each event would cost the server a query for each.
    const known = this.get(worker.authority);
    const warnings = known?.warnings.filter(({ code }) => worker.status === "ALIVE" || (worker.status === "LOST" && code === "FLAPPING"));
    this.#put({ ...known, ...worker, warnings: warnings ?? [] });
  }

  #put(row: Row): void {
    if (!this.#byAuthority.has(row.authority)) this.#authorities.push(row.authority);
    this.#byAuthority.set(row.authority, row);
    this.#timer ??= setTimeout(() => this.#publish(), batchDelay);
  }

  #publish(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // All but the newcomers are in order already, so this is close to linear.
    const all = this.#authorities.sort(naturally).map((authority) => this.get(authority)!);
    this.rows = all.filter((row) => !row.archived);
    this.archived = all.filter((row) => row.archived);
    this.published();
  }
}
