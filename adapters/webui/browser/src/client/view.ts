// A view is what the fleet element shows, kept as a query string so that it can live in a URL.
import { naturally } from "./roster.ts";
import type { Row } from "./types.ts";

const keys = ["tab", "q", "show", "source", "protocol", "mode", "traffic", "sort", "worker"] as const;

/** An empty value means the default. */
export type View = Record<(typeof keys)[number], string>;

export function parseView(query: string): View {
  const values = new URLSearchParams(query);
  return Object.fromEntries(keys.map((key) => [key, values.get(key) ?? ""])) as View;
}

export function formatView(view: View): string {
  return new URLSearchParams(keys.filter((key) => view[key]).map((key) => [key, view[key]])).toString();
}

/** The values of `show`. */
export const groups = new Map<string, (row: Row) => boolean>([
  ["alive", (row) => row.status === "ALIVE"],
  ["lost", (row) => row.status === "LOST"],
  ["available", (row) => row.canTakeApp],
  ["cordoned", (row) => row.cordoned],
  ["warnings", (row) => row.warnings.length > 0],
  ["terminated", (row) => row.status === "TERMINATED"],
]);

const byNumber = (key: (row: Row) => number) => (a: Row, b: Row) => key(a) - key(b);
const byText = (key: (row: Row) => string) => (a: Row, b: Row) => naturally(key(a), key(b));
const urgency = { LOST: 0, ALIVE: 1, TERMINATED: 2 };

/** The values of `sort`; a leading "-" reverses one. */
const orders = new Map<string, (a: Row, b: Row) => number>([
  ["status", byNumber((row) => urgency[row.status])],
  ["authority", byText((row) => row.authority)],
  ["since", byNumber((row) => -Date.parse(row.statusChangedAt ?? "1970"))],
  ["host", byText((row) => row.hostname)],
  ["protocol", byText((row) => row.protocol)],
  ["load", byNumber((row) => row.occupiedSlots)],
]);

export function sortOf(view: View): { key: string; descending: boolean } {
  const key = view.sort.replace(/^-/, "");
  return orders.has(key) ? { key, descending: view.sort.startsWith("-") } : { key: "status", descending: false };
}

/** Filters and sorts rows. Ties keep their order. */
export function arrange(rows: readonly Row[], view: View): Row[] {
  const search = view.q.trim().toLowerCase();
  const among = (wanted: string, values: string[]) => !wanted || values.includes(wanted.toUpperCase());
  const { key, descending } = sortOf(view);
  const compare = orders.get(key)!;
  return rows
    .filter(groups.get(view.show) ?? (() => true))
    .filter((row) =>
      (view.source === "direct-only" ? row.directOnly : among(view.source, row.discoverySources)) &&
      among(view.protocol, [row.protocol]) &&
      among(view.mode, [row.frontendMode]) &&
      among(view.traffic, row.acceptedTraffics) &&
      (row.authority.toLowerCase().includes(search) || row.hostname.toLowerCase().includes(search)))
    .sort(descending ? (a, b) => compare(b, a) : compare);
}
