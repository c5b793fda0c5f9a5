import { html, nothing } from "lit";
import { duration, number } from "./words.ts";

const tiles = [
  { show: "", title: "Workers", tone: "" },
  { show: "lost", title: "Lost", tone: "bad" },
  { show: "unexpected", title: "Unexpected", tone: "bad" },
  { show: "alive", title: "Alive", tone: "good" },
  { show: "available", title: "Can take an app", tone: "" },
  { show: "cordoned", title: "Cordoned", tone: "info" },
  { show: "warnings", title: "Warnings", tone: "warn" },
  { show: "terminated", title: "Terminated", tone: "" },
  { show: "archived", title: "Archived", tone: "off" },
];

/** A count of warnings that is older than this says so. */
const freshFor = 15_000;

/** The counts, each a filter. `counts` is by value of `show`, and undefined until the fleet is loaded. */
export function countTiles(counts: Map<string, number> | undefined, warningsAge: number, chosen: string, choose: (show: string) => void) {
  return html`<div class="tiles" role="group" aria-label="Show">${tiles.map(({ show, title, tone }) => {
    const n = counts?.get(show);
    const pressed = chosen === show;
    if (show === "archived" && !n && !pressed) return nothing;
    const age = show === "warnings" && counts && warningsAge > freshFor ? html` <small class="muted">${duration(warningsAge)} ago</small>` : nothing;
    return html`<button class=${n ? tone : "off"} aria-pressed=${pressed} @click=${() => choose(pressed ? "" : show)}>
      <b>${n === undefined ? "–" : number(n)}${age}</b> <span class="muted">${title}</span>
    </button>`;
  })}</div>`;
}
