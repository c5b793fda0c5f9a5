// Small pieces that several elements show. Inline styles are set as the
// property `.style`, which a strict Content Security Policy allows.
import { html, nothing } from "lit";
import type { DiscoveryHealth, Summary, WorkerEvent, WorkerStatus } from "../client/types.ts";
import { duration, happening, literal, moment, number } from "./words.ts";

const tones = { ALIVE: "good", HEALTHY: "good", DEGRADED: "warn", LOST: "bad", UNAVAILABLE: "bad", TERMINATED: "off" };

export function badge(value: WorkerStatus | DiscoveryHealth) {
  return html`<span class="badge ${tones[value]}">${value}</span>`;
}

export const unexpected = html`<span class="tag bad" title="Nothing says that this stop was planned">unexpected</span>`;

export function ago(time: string | null, now: number, suffix = " ago") {
  if (!time) return "never";
  const at = Date.parse(time);
  return html`<time datetime=${time} title=${moment(at)}>${duration(now - at)}${suffix}</time>`;
}

export function slots({ occupiedSlots: used, availableSlots: total }: Summary) {
  const share = total === null ? 0 : total > 0 ? Math.min(1, used / total) : 1;
  return html`<span class="slots">
    <span class="meter ${share >= 0.9 ? "warn" : ""}"><span .style=${`width:${share * 100}%`}></span></span>
    <span>${number(used)}<span class="muted"> / ${total === null ? "∞" : number(total)}</span></span>
  </span>`;
}

/** The losses among events, newest first, that no later event shows to have been planned. */
function unexpectedLosses(events: readonly WorkerEvent[]): Set<WorkerEvent> {
  const losses = new Set<WorkerEvent>();
  const excused = new Set<string>();
  for (const event of events) {
    if (event.kind !== "STATUS") {
      if (event.status === "LOST" && !event.lostUnexpectedly) excused.add(event.authority);
    } else if (!excused.delete(event.authority) && event.lostUnexpectedly) losses.add(event);
  }
  return losses;
}

/** With `open`, each event names its worker as a link. */
export function eventList(events: readonly WorkerEvent[], open?: (authority: string) => void) {
  const losses = unexpectedLosses(events);
  return html`<ol class="events">
    ${events.map((event) => html`<li>
      <time class="muted" datetime=${event.occurredAt}>${moment(Date.parse(event.occurredAt))}</time>
      <span class="kind">${event.kind === "STATUS" ? badge(event.status) : html`<span class="tag">${event.kind.toLowerCase()}</span>`}</span>
      ${open ? html`<button class="link" @click=${() => open(event.authority)}>${literal(event.authority)}</button>` : nothing}
      <span class="what">${losses.has(event) ? unexpected : nothing} ${happening(event)}</span>
    </li>`)}
  </ol>`;
}
