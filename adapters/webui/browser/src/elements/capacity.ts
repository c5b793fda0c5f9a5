import { css, html } from "lit";
import type { Capacity } from "../client/types.ts";
import { kindOfApp, number } from "./words.ts";

export function capacityTable(kinds: readonly Capacity[]) {
  if (kinds.length === 0) return html`<p class="muted">No worker offers any slot.</p>`;
  return html`
    <table class="capacity">
      <thead><tr><th>Kind of app</th><th>Workers</th><th>Slots in use</th><th>Free slots</th></tr></thead>
      <tbody>${kinds.map((kind) => html`<tr>
        <th scope="row">${kindOfApp(kind)}</th>
        <td>${number(kind.workers)}</td>
        <td>${number(kind.usedSlots)}</td>
        <td>${kind.freeSlots === 0 ? html`<span class="tag bad">none</span>` : kind.freeSlots === null ? "unlimited" : number(kind.freeSlots)}</td>
      </tr>`)}</tbody>
    </table>
    <p class="muted">Workers and free slots are those that are ALIVE and not cordoned. A worker that takes both kinds of traffic counts in both.</p>`;
}

export const capacityStyles = css`
  .capacity { width: min(100%, 40rem); border-collapse: collapse; }
  .capacity :is(th, td) { padding: 7px 0 7px 12px; border-bottom: 1px solid var(--_rc-border); text-align: end; }
  .capacity th:first-child { padding-inline-start: 0; text-align: start; }
  .capacity thead { color: var(--_rc-muted); font-size: 12px; }
`;
