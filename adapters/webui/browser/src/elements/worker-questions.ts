// What an operator can do to one worker. Each is conditional on the worker as it was shown.
import { html, nothing } from "lit";
import { Cordon, Retire, Uncordon, WorkerDetail } from "../client/operations.ts";
import type { Detail } from "../client/types.ts";
import type { Question } from "./actions.ts";
import { cordonFields, readCordon, unservedWarning } from "./cordon-form.ts";
import { by, literal } from "./words.ts";

export function cordon({ authority }: Detail, now: () => number): Question {
  return {
    verb: "Cordon",
    tone: "info",
    failure: `Cordoning ${literal(authority)} failed`,
    content: async (session) => html`
      <p>It gets no new apps, and those that it has keep running.</p>
      ${await unservedWarning(session, [authority])} ${cordonFields()}`,
    run: (session, form) => session.request(Cordon, { authority, ...readCordon(form, now()) }).then(() => "The cordon is set."),
  };
}

export function uncordon({ authority }: Detail, { createdAt, actor, reason }: NonNullable<Detail["cordon"]>): Question {
  return {
    verb: "Uncordon",
    tone: "info",
    failure: `Uncordoning ${literal(authority)} failed`,
    content: () => html`<p>It may get new apps again. This lifts the cordon set${by(actor)} for “${literal(reason)}”.</p>`,
    run: (session) => session.request(Uncordon, { authority, createdAt }).then(() => "The cordon is lifted."),
  };
}

export function retire({ authority, status }: Detail): Question {
  return {
    verb: "Retire",
    tone: "bad",
    failure: `Retiring ${literal(authority)} failed`,
    content: () => html`<p>
      ${status === "ALIVE" ? html`<b>This worker is still running.</b>` : nothing}
      Retiring makes it TERMINATED, and only a newly started instance brings it back.
    </p>`,
    async run(session) {
      const { workers } = await session.request(WorkerDetail, { authority, windowSeconds: 60 });
      if (status !== "ALIVE" && workers.nodes[0]?.status === "ALIVE") throw new Error("It is ALIVE again. Cancel, and choose Retire again if you still mean it.");
      await session.request(Retire, { authority });
      return "It is retired.";
    },
  };
}
