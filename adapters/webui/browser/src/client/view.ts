// A view is what the fleet element shows, kept as a query string so that it can live in a URL.
import { naturally } from "./roster.ts";
import type { Row } from "./types.ts";

const keys = ["tab", "q", "show", "source", "protocol", "mode", "traffic", "label", "version", "sort", "worker"] as const;

/** An empty value means the default. */
export type View = Record<(typeof keys)[number], string>;

export function parseView(query: string): View {
  const values = new URLSearchParams(query);
  return Object.fromEntries(keys.map((key) => [key, values.get(key) ?? ""])) as View;
}

export function formatView(view: View): string {
  return new URLSearchParams(keys.filter((key) => view[key]).map((key) => [key, view[key]])).toString();
}

/** The values of `show`, besides `archived`. */
export const groups = new Map<string, (row: Row) => boolean>([
  ["alive", (row) => row.status === "ALIVE"],
  ["lost", (row) => row.status === "LOST"],
  ["unexpected", (row) => row.lostUnexpectedly],
  ["planned", (row) => row.status === "LOST" && !row.lostUnexpectedly],
  ["available", (row) => row.canTakeApp],
  ["cordoned", (row) => row.cordoned],
  ["warnings", (row) => row.warnings.length > 0],
  ["terminated", (row) => row.status === "TERMINATED"],
]);

const urgency = { LOST: 0, ALIVE: 1, TERMINATED: 2 };

/** The values of `sort`; a leading "-" reverses one. */
const orders = new Map<string, (row: Row) => number | string>([
  ["status", (row) => (row.lostUnexpectedly ? -1 : urgency[row.status])],
  ["authority", (row) => row.authority],
  ["since", (row) => -Date.parse(row.statusChangedAt ?? "1970")],
  ["host", (row) => row.hostname],
  ["protocol", (row) => row.protocol],
  ["load", (row) => row.occupiedSlots],
  ["apps", (row) => -(row.apps?.count ?? 0)],
  ["version", (row) => row.version ?? ""],
  ["labels", (row) => row.labels.map(labelText).join()],
]);

function compare(a: number | string, b: number | string): number {
  return typeof a === "string" ? naturally(a, String(b)) : a - Number(b);
}

export function sortOf(view: View): { key: string; descending: boolean } {
  const key = view.sort.replace(/^-/, "");
  return orders.has(key) ? { key, descending: view.sort.startsWith("-") } : { key: "status", descending: false };
}

export function labelText({ key, value }: Row["labels"][number]): string {
  return `${key}=${value}`;
}

/** As in the API, different keys must all match, and values of one key are alternatives. A key alone matches any value. */
function labelSelector(selector: string): (row: Row) => boolean {
  // A comma that no "key=" follows is part of a value.
  const terms = selector.split(/,(?=[^,]*=)/).map((term) => term.trim()).filter(Boolean);
  const keys = [...new Set(terms.map((term) => term.split("=")[0]))];
  return (row) => keys.every((key) => row.labels.some((label) => label.key === key && (terms.includes(key) || terms.includes(labelText(label)))));
}

/** Filters and sorts rows. Ties keep their order. */
export function arrange(rows: readonly Row[], view: View): Row[] {
  const search = view.q.trim().toLowerCase();
  const among = (wanted: string, values: string[]) => !wanted || values.includes(wanted.toUpperCase());
  const { key, descending } = sortOf(view);
  const rank = orders.get(key)!;
  return rows
    .filter(groups.get(view.show) ?? (() => true))
    .filter(labelSelector(view.label))
    .filter((row) =>
      (!view.version || view.version === row.version) &&
      (view.source === "direct-only" ? row.directOnly : among(view.source, row.discoverySources)) &&
      among(view.protocol, [row.protocol]) &&
      among(view.mode, [row.frontendMode]) &&
      among(view.traffic, row.acceptedTraffics) &&
      (row.authority.toLowerCase().includes(search) || row.hostname.toLowerCase().includes(search)))
    .map((row) => ({ row, rank: rank(row) }))
    .sort((a, b) => (descending ? compare(b.rank, a.rank) : compare(a.rank, b.rank)))
    .map(({ row }) => row);
}
