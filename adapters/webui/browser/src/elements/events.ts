import { css, html, type LitElement, nothing } from "lit";
import { guard } from "lit/directives/guard.js";
import { repeat } from "lit/directives/repeat.js";
import type { EventLog } from "../client/event-log.ts";
import type { Session } from "../client/session.ts";
import type { WorkerEvent } from "../client/types.ts";
import { Actions } from "./actions.ts";
import { badge, unexpected } from "./parts.ts";
import { happening, literal, moment } from "./words.ts";

/** Shows a log, which can be read back to its start. */
export class EventList {
  #loading: Actions;

  /** With `open`, each event names its worker as a link. */
  constructor(host: LitElement, private readonly log: EventLog, session: () => Session | undefined, private readonly open?: (authority: string) => void) {
    this.#loading = new Actions(host, { session, lasts: 0 });
  }

  render() {
    const { events, hasOlder } = this.log;
    if (events.length === 0) return html`<p class="muted">No event is on record.</p>`;
    const loadOlder = () => hasOlder && this.#loading.run({
      failure: "Reading older events failed",
      run: (session) => this.log.loadOlder(session).then(() => ""),
    });
    return html`
      ${guard([events], () => this.#renderEvents(events))}
      <p><button class="link" aria-disabled=${!hasOlder} @click=${loadOlder}>${hasOlder ? "Show older events" : "No older event is kept"}</button></p>
      ${this.#loading.render()}`;
  }

  #renderEvents(events: readonly WorkerEvent[]) {
    const losses = unexpectedLosses(events);
    const { open } = this;
    return html`<ol class="events">
      ${repeat(events, (event) => event.cursor, (event) => guard([event, losses.has(event)], () => html`<li>
        <time class="muted" datetime=${event.occurredAt}>${moment(Date.parse(event.occurredAt))}</time>
        <span class="kind">${event.kind === "STATUS" ? badge(event.status) : html`<span class="tag">${event.kind.toLowerCase()}</span>`}</span>
        ${open ? html`<button class="link" @click=${() => open(event.authority)}>${literal(event.authority)}</button>` : nothing}
        <span class="what">${losses.has(event) ? unexpected : nothing} ${happening(event)}</span>
      </li>`))}
    </ol>`;
  }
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

export const eventStyles = css`
  .events li { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 10px; padding: 5px 0; border-bottom: 1px solid var(--_rc-border); }
  .events time { flex: none; font-size: 12px; }
  .events .kind { flex: 0 0 7.6em; }
  .events .link { flex: 0 1 15em; white-space: normal; overflow-wrap: anywhere; }
  .events .what { flex: 1 1 12em; }
  button.link[aria-disabled="true"] { color: var(--_rc-muted); cursor: default; text-decoration: none; }
`;
