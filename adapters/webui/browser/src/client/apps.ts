import { Apps } from "./operations.ts";
import type { Session } from "./session.ts";
import type { App } from "./types.ts";

/** The workers of one request, and the apps of each in it, which keeps it within the API's limits. */
const batch = 100;
const longestPage = 1000;

export interface PlacedApp extends App {
  authority: string;
}

export interface AppList {
  count: number;
  /** Null for a viewer, who may only count them. */
  apps: PlacedApp[] | null;
}

/** Reads all the apps of these workers. */
export async function readApps(session: Session, authorities: string[]): Promise<AppList> {
  const list: AppList = { count: 0, apps: [] };
  const read = async (some: string[], after: string | null) => {
    const { workers } = await session.request(Apps, { authorities: some, workers: some.length, first: after ? longestPage : batch, after });
    for (const { authority, apps } of workers.nodes) {
      list.count += apps.nodes?.length ?? apps.count;
      if (apps.nodes) list.apps?.push(...apps.nodes.map((app) => ({ ...app, authority })));
      else list.apps = null;
      if (apps.pageInfo.hasNextPage) await read([authority], apps.pageInfo.endCursor);
    }
  };
  for (let i = 0; i < authorities.length; i += batch) await read(authorities.slice(i, i + batch), null);
  return list;
}

/** Each user's apps, those with the most first. */
export function byUser(apps: readonly PlacedApp[]): [string | null, PlacedApp[]][] {
  const users = new Map<string | null, PlacedApp[]>(apps.map((app) => [app.userId, []]));
  for (const app of apps) users.get(app.userId)!.push(app);
  return [...users].sort(([, a], [, b]) => b.length - a.length);
}
