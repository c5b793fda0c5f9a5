// How values read on screen.
import type { Capacity, Discovery, DiscoverySource, StatusChangeReason, Summary, WorkerEvent } from "../client/types.ts";

const sourceNames: Partial<Record<DiscoverySource, string>> = { REDIS: "Redis", ETCD: "etcd", DIRECT: "direct" };

/** A source without a display name reads as the schema spells it. */
export function sourceName(source: DiscoverySource): string {
  return sourceNames[source] ?? source;
}

export const reasonNames: Record<StatusChangeReason, string> = {
  DISCOVERED: "discovered",
  REGISTERED: "registered",
  RECOVERED: "recovered",
  UNREGISTERED: "said goodbye",
  MISSING: "went missing",
  HEARTBEAT_EXPIRED: "heartbeats stopped",
  REFUSED: "port closed",
  UNRESPONSIVE: "no answer",
  UNHEALTHY: "unhealthy",
  RETIRED: "retired",
  MIRRORED: "set by its owner",
};

export const number = new Intl.NumberFormat("en").format;

export function count(n: number, noun: string): string {
  return `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 2 * 86_400) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}

/** Time that is left, rounded up: a cordon for four hours must not read as three. */
export function remaining(milliseconds: number): string {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.ceil(seconds / 60);
  const parts = { d: Math.floor(minutes / 1440), h: Math.floor(minutes / 60) % 24, m: minutes % 60 };
  return Object.entries(parts).filter(([, n]) => n).map(([unit, n]) => n + unit).join(" ");
}

/** Formats a moment in the reader's time zone, which it names. */
export const moment = new Intl.DateTimeFormat("en", {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short",
}).format;

/** Spells out direction controls, with which one worker's name could pass for another's. */
export function literal(text: string): string {
  return text.replace(/\p{Bidi_Control}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The first few of some names. */
export function some(names: string[], most = 10): string {
  return names.slice(0, most).map(literal).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
}

/** Who did something, to follow a verb. */
export function by(actor: string | null): string {
  return actor ? ` by ${literal(actor)}` : "";
}

export function kindOfApp({ protocol, traffic }: Capacity): string {
  return `${protocol} ${traffic.toLowerCase()}`;
}

export function sources(worker: Summary): string {
  return worker.discoverySources.map(sourceName).join(" + ") || "–";
}

export function frontend({ portRange, wildcardDomain, wildcardTrafficPort }: Summary): string {
  if (portRange) return `${portRange.start}–${portRange.end}`;
  if (!wildcardDomain) return "–";
  return `*.${literal(wildcardDomain.replace(/^\*?\./, ""))}${wildcardTrafficPort ? `:${wildcardTrafficPort}` : ""}`;
}

export function happening(event: WorkerEvent): string {
  return deed(event) + (event.actor ? ` ·${by(event.actor)}` : "");
}

function deed(event: WorkerEvent): string {
  if (event.reason) {
    return reasonNames[event.reason] + (event.source ? ` (${sourceName(event.source)})` : "") + (event.note ? `: ${literal(event.note)}` : "");
  }
  return event.kind === "SPEC" ? `changed ${event.changedFields.join(", ")}` : literal(event.note ?? "");
}

/** Why the view of the fleet may be out of date, a sentence for each cause. */
export function doubts(discovery: Discovery, now: number): string[] {
  const found: string[] = [];
  if (discovery.databaseError) found.push(`The database does not answer (${discovery.databaseError}).`);
  if (discovery.writeError) found.push(`Changes cannot be saved (${discovery.writeError}).`);
  if (discovery.staleReason) found.push(`Discovery has stalled (${discovery.staleReason}).`);
  for (const { webhook } of discovery.webhookErrors) found.push(`The webhook ${webhook} is not getting its events.`);
  for (const { source, lastError, hold } of discovery.backends) {
    if (lastError) found.push(`${sourceName(source)} cannot be read, so its workers keep their last status.`);
    else if (hold) {
      const left = remaining(Date.parse(hold.until) - now);
      found.push(`${sourceName(source)} is in doubt (${hold.reason}), so missing workers keep their status for ${left} more.`);
    }
  }
  if (found.length === 0 && discovery.health !== "HEALTHY") found.push("Discovery has not listed every backend lately.");
  return found;
}
