// The records that discovery does not use.
import { html, nothing } from "lit";
import { guard } from "lit/directives/guard.js";
import type { RejectionList } from "../client/rejections.ts";
import type { Discovery, Rejection } from "../client/types.ts";
import { names } from "./parts.ts";
import { literal, moment, number, sourceName } from "./words.ts";

export function rejections(title: string, list: RejectionList, total: number) {
  const { records, ended } = list;
  const left = total - records.length;
  return html`<section aria-label=${title}>
    <h3>${title}</h3>
    ${total === 0 ? html`<p>None.</p>` : guard([records], () => records.map(rejection))}
    ${left > 0 && !ended ? html`<p><button class="link" @click=${() => list.extend()}>Show more records (${number(left)} left)</button></p>` : nothing}
    ${left > 0 && ended && records.length ? html`<p class="muted">The coordinator lists no more; ${number(left)} others will show as these are mended.</p>` : nothing}
  </section>`;
}

function rejection(record: Rejection) {
  return html`<div class="card">
    <p class="line">
      <b>${literal(record.authority ?? "Unknown worker")}</b>
      <span class="end muted">${sourceName(record.source)}${record.since ? ` · since ${moment(Date.parse(record.since))}` : nothing}</span>
    </p>
    <p>${literal(record.reason)}</p>
    <p class="muted"><code>${literal(record.key)}</code></p>
  </div>`;
}

export function bareRecords(discovery: Discovery) {
  const records = discovery.bareRecords.filter((record) => !record.known);
  if (!records[0]) return nothing;
  // Those of known workers come last, so only a list without them can have been cut short.
  const unlisted = records.length < discovery.bareRecords.length ? 0 : discovery.bareRecordCount - records.length;
  return html`<section>
    <h3>Records without a spec</h3>
    <div class="card">
      <div>${names([...new Set(records.map((record) => record.authority))], unlisted)}</div>
      <p>Not a fault, but ${records[0].advice.split("`").map((text, i) => (i % 2 ? html`<code>${text}</code>` : text))}.</p>
    </div>
  </section>`;
}
