// What an operator can do to many workers. Each applies to the workers that its form names.
import { html, nothing } from "lit";
import { ArchiveMany, CordonMany, UncordonMany } from "../client/operations.ts";
import type { Row } from "../client/types.ts";
import type { Question } from "./actions.ts";
import { cordonFields, readCordon, unservedWarning } from "./cordon-form.ts";
import { names } from "./parts.ts";
import { count, number, some } from "./words.ts";

const authoritiesOf = (rows: Row[]) => rows.map((row) => row.authority);
const subject = (rows: Row[]) => html`<b>${count(rows.length, "worker")}:</b> ${names(authoritiesOf(rows))}`;

export function cordonMany(rows: Row[], now: () => number): Question {
  const authorities = authoritiesOf(rows);
  return {
    verb: "Cordon",
    tone: "info",
    failure: `Cordoning ${count(rows.length, "worker")} failed`,
    content: async (session) => html`
      <div>${subject(rows)}</div>
      <p>They get no new apps, and those that they have keep running.</p>
      ${await unservedWarning(session, authorities)} ${cordonFields()}`,
    async run(session, form) {
      const { changed } = (await session.request(CordonMany, { authorities, ...readCordon(form, now()) })).cordonWorkers;
      const kept = authorities.filter((authority) => !changed.includes(authority));
      return `Cordoned ${count(changed.length, "worker")}.${kept.length ? ` A cordon that was there already stays on ${some(kept)}.` : ""}`;
    },
  };
}

export function drainMany(rows: Row[], now: () => number, watch: (authorities: string[]) => void): Question {
  const authorities = authoritiesOf(rows);
  const cordoning = cordonMany(rows, now);
  const expiring = authoritiesOf(rows.filter((row) => row.cordon?.expiresAt));
  return {
    verb: "Drain",
    tone: "info",
    failure: `Draining ${count(rows.length, "worker")} failed`,
    content: async (session) => html`
      <div>${subject(rows)}</div>
      <p>They are cordoned, and this page tells when their last app has closed. No app is stopped, and the cordons stay until they are lifted.</p>
      ${expiring.length ? html`<p class="notice warn">The cordon that is already on ${some(expiring)} ends by itself, which stops the drain. Lift it first.</p>` : nothing}
      ${await unservedWarning(session, authorities)} ${cordonFields({ reason: "draining", expires: false })}`,
    async run(session, form) {
      const outcome = await cordoning.run(session, form);
      watch(authorities);
      return outcome;
    },
  };
}

export function uncordonMany(rows: Row[]): Question {
  return {
    verb: "Uncordon",
    tone: "info",
    failure: `Uncordoning ${count(rows.length, "worker")} failed`,
    content: () => html`<div>${subject(rows)}</div><p>They may get new apps again. A cordon that somebody else set stays.</p>`,
    async run(session) {
      const { changed, kept } = (await session.request(UncordonMany, { authorities: authoritiesOf(rows) })).uncordonWorkers;
      return `Uncordoned ${count(changed.length, "worker")}.${kept.length ? ` Somebody else's cordon stays on ${some(kept)}; open a worker to lift it.` : ""}`;
    },
  };
}

export function archiveMany(rows: Row[]): Question {
  const apps = rows.reduce((sum, row) => sum + (row.apps?.count ?? 0), 0);
  return {
    verb: "Archive",
    tone: "bad",
    failure: `Archiving ${count(rows.length, "worker")} failed`,
    content: () => html`
      <div>${subject(rows)}</div>
      <p>They leave the lists and counts until they are ALIVE again. Nothing is deleted.</p>
      ${apps ? html`<p class="notice warn">They still have ${count(apps, "app")}, which will no longer show as affected.</p>` : nothing}`,
    async run(session) {
      const { changed } = (await session.request(ArchiveMany, { authorities: authoritiesOf(rows) })).archiveWorkers;
      const left = rows.length - changed.length;
      return `Archived ${count(changed.length, "worker")}.${left ? ` ${number(left)} had come back, or been archived, meanwhile.` : ""}`;
    },
  };
}
