import { css, html, type LitElement, nothing } from "lit";
import { createRef, ref } from "lit/directives/ref.js";
import { asFailure, type Session, unreachable } from "../client/session.ts";

/** A change, with its target fixed when it was chosen. */
export interface Action {
  /** What to say before the cause if it fails, such as "edge-1 was not cordoned". */
  failure: string;
  /** Returns what happened, as a sentence. */
  run(session: Session, form: FormData): Promise<string>;
}

/** An action that must be confirmed. */
export interface Question extends Action {
  /** The button that confirms it. */
  verb: string;
  tone: "info" | "bad";
  /** Returns the form's content. The focus goes to its first input, or else to Cancel. */
  content(session: Session): unknown;
}

export interface ActionOptions {
  session(): Session | undefined;
  /** For how many milliseconds a success is shown. A failure stays. */
  lasts: number;
  failed?(message: string): void;
}

/** Asks for, runs and reports one action at a time. */
export class Actions {
  #asked?: { question: Question; content: unknown };
  #outcome?: { text: string; failed: boolean; until: number };
  #busy = false;
  #opener?: HTMLElement;
  #box = createRef<HTMLElement>();

  constructor(private readonly host: LitElement, private readonly options: ActionOptions) {}

  /** A button that opens a question. */
  button(name: string, question: () => Question) {
    return html`<button @click=${(event: Event) => this.#ask(question(), event.currentTarget as HTMLElement)}>${name}…</button>`;
  }

  /** Runs an action that needs no confirmation, or has had it. */
  async run(action: Action, form = new FormData()): Promise<void> {
    const confirmed = this.#asked?.question === action;
    await this.#attempt(action, async (session) => {
      const text = await action.run(session, form);
      this.#outcome = { text, failed: false, until: Date.now() + this.options.lasts };
      if (!confirmed) return;
      // Not to a button, which a second Enter would press.
      if (this.#box.value?.matches(":focus-within")) this.#box.value.focus();
      this.#asked = undefined;
    });
  }

  /** Drops a question that has not been answered. */
  withdraw(): void {
    if (!this.#busy) this.#asked = undefined;
  }

  dismiss(): void {
    this.#outcome = undefined;
  }

  async #ask(question: Question, opener: HTMLElement): Promise<void> {
    if (this.#busy) return;
    // The old form goes first, so that the new one inherits nothing that was typed.
    this.#asked = undefined;
    this.#opener = opener;
    await this.#attempt(question, async (session) => {
      await this.host.updateComplete;
      this.#asked = { question, content: await question.content(session) };
    });
    await this.host.updateComplete;
    this.#box.value?.querySelector<HTMLElement>("input, .cancel")?.focus();
  }

  async #attempt({ failure }: Action, step: (session: Session) => Promise<void>): Promise<void> {
    if (this.#busy) return;
    const session = this.options.session();
    this.#busy = true;
    this.dismiss();
    this.host.requestUpdate();
    try {
      if (!session) throw new Error("The page is not connected to the coordinator. Try again once it is.");
      await step(session);
    } catch (error) {
      const { message, code } = asFailure(error);
      const unanswered = this.#asked && session && (session.signal.aborted || code === unreachable);
      const text = `${failure}: ${message}${unanswered ? " The change may have been made all the same." : ""}`;
      this.#outcome = { text, failed: true, until: Infinity };
      this.options.failed?.(text);
    }
    this.#busy = false;
    this.host.requestUpdate();
  }

  #cancel(): void {
    if (this.#busy) return;
    this.#asked = this.#outcome = undefined;
    (this.#opener?.isConnected ? this.#opener : this.#box.value)?.focus();
    this.host.requestUpdate();
  }

  render() {
    const outcome = this.#outcome && Date.now() < this.#outcome.until ? this.#outcome : undefined;
    return html`<div class="actions" tabindex="-1" ${ref(this.#box)}>
      ${this.#asked ? this.#renderForm(this.#asked.question, this.#asked.content) : nothing}
      ${outcome?.failed ? html`<p class="notice bad" role="alert">${outcome.text}</p>` : nothing}
      <div role="status">
        ${this.#busy && !this.#asked ? html`<p class="muted">Asking the coordinator…</p>` : nothing}
        ${outcome?.failed === false ? html`<p class="notice good">${outcome.text}</p>` : nothing}
      </div>
    </div>`;
  }

  #renderForm(question: Question, content: unknown) {
    const submit = (event: SubmitEvent) => {
      event.preventDefault();
      if (this.#asked) void this.run(question, new FormData(event.target as HTMLFormElement));
    };
    const cancelOnEscape = (event: KeyboardEvent) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      this.#cancel();
    };
    // A button that is disabled outright would lose the focus.
    return html`<form class="card" aria-label=${question.verb} @submit=${submit} @keydown=${cancelOnEscape}>
      ${content}
      <div class="line">
        <button class="solid end ${question.tone}" aria-disabled=${this.#busy}>${question.verb}</button>
        <button class="cancel" type="button" aria-disabled=${this.#busy} @click=${() => this.#cancel()}>Cancel</button>
      </div>
    </form>`;
  }
}

export const actionStyles = css`
  .actions { display: grid; outline: none; }
  .actions:not(:has(p)) { position: absolute; }
  .actions form { gap: 8px; max-width: 40rem; background: var(--_rc-shade); }
  .actions form + p { margin-top: 8px; }
  /* The form may open under a finger that taps twice. */
  .actions .solid { animation: untouchable 400ms; }
  @keyframes untouchable { from, to { pointer-events: none; } }
  .actions input { flex: 1 1 12rem; }
  .actions [aria-disabled="true"] { cursor: progress; opacity: 0.55; }
`;
