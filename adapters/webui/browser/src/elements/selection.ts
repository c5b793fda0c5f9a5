import { html, type LitElement, nothing } from "lit";
import { Drain } from "../client/drain.ts";
import type { FleetData } from "../client/fleet-data.ts";
import type { Row } from "../client/types.ts";
import { type ActionOptions, Actions, type Question } from "./actions.ts";
import { archiveMany, cordonMany, drainMany, uncordonMany } from "./bulk-questions.ts";
import { count, number, some } from "./words.ts";

/** The most authorities that the API takes in a filter, and so in one transaction. */
const mostSelected = 1000;

/** The selected workers, what can be done to them, and the drains that were begun. */
export class Selection {
  /** Replaced whenever it changes. */
  authorities: ReadonlySet<string> = new Set();

  #actions: Actions;

  constructor(
    private readonly host: LitElement,
    private readonly data: FleetData,
    options: Omit<ActionOptions, "lasts">,
    private readonly now: () => number,
  ) {
    this.#actions = new Actions(host, { ...options, lasts: 60_000 });
  }

  /** For when it is not drawn, since a form would come back without what was typed. */
  withdrawQuestion(): void {
    this.#actions.withdraw();
  }

  select = (authorities: ReadonlySet<string>): void => {
    this.authorities = authorities;
    this.#actions.withdraw();
    this.#actions.dismiss();
    this.host.requestUpdate();
  };

  render(attached: boolean, shown: readonly Row[]) {
    const hidden = this.authorities.size && this.authorities.size - shown.filter((row) => this.authorities.has(row.authority)).length;
    return html`<div class="selection">
      ${this.authorities.size ? html`<div class="line" role="group" aria-label="Selected workers">
        <b>${number(this.authorities.size)} selected</b>
        ${hidden ? html`<span class="tag warn">${number(hidden)} hidden by the filters</span>` : nothing}
        ${this.authorities.size > mostSelected
          ? html`<span>One change takes at most ${number(mostSelected)}. Select fewer, or use the command line.</span>`
          : this.#renderButtons(attached)}
        <button class="link end" @click=${() => this.select(new Set())}>Select none</button>
      </div>` : nothing}
      ${this.#actions.render()}
    </div>`;
  }

  renderDrains() {
    return [...this.data.drains].map((drain) => this.#renderDrain(drain));
  }

  #renderButtons(attached: boolean) {
    const selected = [...this.authorities].flatMap((authority) => this.data.roster.get(authority) ?? []);
    const offer = (name: string, applies: (row: Row) => boolean, question: (rows: Row[]) => Question) => {
      const rows = selected.filter(applies);
      return rows.length ? this.#actions.button(name, () => this.#endingSelection(question(rows))) : nothing;
    };
    const watch = (authorities: string[]) => this.data.drains.add(new Drain(authorities));
    return html`
      ${offer("Cordon", (row) => !row.cordoned && row.status !== "TERMINATED", (rows) => cordonMany(rows, this.now))}
      ${offer("Drain", (row) => attached && row.status !== "TERMINATED", (rows) => drainMany(rows, this.now, watch))}
      ${offer("Uncordon", (row) => row.cordoned, uncordonMany)}
      ${offer("Archive", (row) => row.status !== "ALIVE" && !row.archived, archiveMany)}`;
  }

  /** Workers that have been dealt with, and may be out of sight now, must not join the next change. */
  #endingSelection(question: Question): Question {
    const run: Question["run"] = async (session, form) => {
      const asked = this.authorities;
      const outcome = await question.run(session, form);
      if (this.authorities === asked) this.authorities = new Set();
      return outcome;
    };
    return { ...question, run };
  }

  #renderDrain(drain: Drain) {
    const { state, authorities, remaining, uncordoned } = drain;
    const apps = remaining?.reduce((sum, worker) => sum + worker.apps, 0);
    const progress = apps ? `waiting for ${count(apps, "app")} on ${some(remaining!.map((worker) => worker.authority))}` : "looking for apps";
    const [tone, text] = {
      waiting: ["info", `Draining ${count(authorities.length, "worker")}: ${progress}.`],
      drained: ["good", `Drained: no app is left on ${some(authorities)}.`],
      interrupted: ["bad", `The drain has stopped: the cordon is gone from ${some(uncordoned)}, which may get new apps.`],
    }[state === "over" ? "interrupted" : state];
    const close = () => {
      this.data.drains.delete(drain);
      this.host.requestUpdate();
    };
    return html`<p class="notice ${tone}" role="status">
      ${text} <button class="link" @click=${close}>${state === "waiting" ? "Stop watching" : "Dismiss"}</button>
    </p>`;
  }
}
