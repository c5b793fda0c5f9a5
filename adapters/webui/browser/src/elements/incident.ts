import { html, nothing } from "lit";
import { byUser } from "../client/apps.ts";
import type { FleetData } from "../client/fleet-data.ts";
import type { Row } from "../client/types.ts";
import { labelText, type View } from "../client/view.ts";
import { ago } from "./parts.ts";
import { count, kindOfApp, literal, number, reasonNames, some } from "./words.ts";

const namedUsers = 3;

/** What is broken, and whose apps it affects; nothing if all is well. `crashed` are the workers that are lost unexpectedly. */
export function incident(crashed: readonly Row[], { affected, capacity = [] }: FleetData, now: number, show: (view: Partial<View>) => void) {
  const unserved = capacity.filter((kind) => kind.freeSlots === 0);
  if (!crashed.length && !affected?.count && !unserved.length) return nothing;
  const link = (text: string, view: Partial<View>) => html`<button class="link" @click=${() => show(view)}>${text}</button>`;
  const users = byUser(affected?.apps ?? []).flatMap(([user, apps]) => (user ? [{ user, apps }] : []));
  return html`<section class="notice incident ${crashed.length || affected?.count ? "bad" : "warn"}" aria-label="What is broken">
    ${crashed.length ? html`<p>${losses(crashed, now)} ${link("Show them", { show: "unexpected" })}</p>` : nothing}
    ${affected?.count ? html`<p>
      <b>${count(affected.count, "app")}${users.length ? ` of ${count(users.length, "user")}` : ""} ${affected.count === 1 ? "is" : "are"} on lost workers.</b>
      ${users.length ? html`<span class="wide">Most affected: ${users.slice(0, namedUsers).map(({ user, apps }, i) =>
        html`${i ? ", " : ""}<code title=${user}>${user.slice(0, 8)}</code> (${number(apps.length)})`)}.</span>` : nothing}
      ${users.length ? link("Show whose", { tab: "apps" }) : nothing}
    </p>` : nothing}
    ${unserved.length ? html`<p><b>No worker can take a new ${unserved.map(kindOfApp).join(" or ")} app.</b></p>` : nothing}
  </section>`;
}

function losses(crashed: readonly Row[], now: number) {
  const latest = crashed.reduce((a, b) => (Date.parse(b.statusChangedAt!) > Date.parse(a.statusChangedAt!) ? b : a));
  const reasons = new Map<string, number>();
  for (const { statusReason } of crashed) {
    if (statusReason) reasons.set(reasonNames[statusReason], (reasons.get(reasonNames[statusReason]) ?? 0) + 1);
  }
  const alone = crashed.length === 1;
  const why = [...reasons].map(([reason, n]) => (reasons.size === 1 ? reason : `${number(n)} ${reason}`)).join(", ");
  const shared = alone ? [] : latest.labels.map(labelText).filter((text) => crashed.every((row) => row.labels.some((label) => labelText(label) === text)));
  return html`
    <b>${count(crashed.length, "worker")} lost unexpectedly</b>${alone ? "" : ", the latest"} ${ago(latest.statusChangedAt, now)}<span class="wide">:
      ${some(crashed.map((row) => row.authority), 3)}</span> (${why}).
    ${shared.length ? `All have ${literal(shared.slice(0, 3).join(", "))}.` : nothing}`;
}
