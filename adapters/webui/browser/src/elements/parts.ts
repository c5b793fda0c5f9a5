// Small pieces that several elements show. Inline styles are set as the
// property `.style`, which a strict Content Security Policy allows.
import { html, nothing } from "lit";
import type { DiscoveryHealth, Summary, WorkerStatus } from "../client/types.ts";
import { labelText } from "../client/view.ts";
import { duration, literal, moment, number, some } from "./words.ts";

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

export function labelTags(pairs: Summary["labels"]) {
  return pairs.map((pair) => html`<span class="tag">${literal(labelText(pair))}</span>`);
}

/** A list of workers that opens if it is long. `unlisted` counts those that the coordinator does not name. */
export function names(authorities: string[], unlisted = 0) {
  const atOnce = 10;
  const rest = authorities.slice(atOnce);
  return html`<span class="names">${some(authorities.slice(0, atOnce))}</span>${rest.length ? html`<details class="names">
    <summary>and ${number(rest.length + unlisted)} more</summary>
    ${some(rest, Infinity)}${unlisted ? `, and ${number(unlisted)} that the coordinator does not list` : ""}
  </details>` : nothing}`;
}
