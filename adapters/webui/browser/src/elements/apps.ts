import { css, html, type LitElement, nothing } from "lit";
import { type AppList, byUser, type PlacedApp } from "../client/apps.ts";
import { ago } from "./parts.ts";
import { count, literal, number } from "./words.ts";

const step = 500;

/** Shows apps by their owner, more of them at each request. */
export class AppsByUser {
  /** With `open`, each app names its worker as a link. */
  constructor(private readonly host: LitElement, private shown: number, private readonly open?: (authority: string) => void) {}

  render({ count: total, apps }: AppList, now: number) {
    if (total === 0) return html`<p class="muted">None.</p>`;
    if (!apps) return html`<p>${count(total, "app")}. Only an operator's token may list them.</p>`;
    let room = this.shown;
    const showMore = () => {
      this.shown += step;
      this.host.requestUpdate();
    };
    return html`
      ${byUser(apps).map(([user, own]) => {
        const listed = own.slice(0, Math.max(0, room));
        room -= own.length;
        return listed.length === 0 ? nothing : html`<div class="card apps">
          <p class="line"><b>${user ? html`User <code>${user}</code>` : "No user"}</b><span class="end muted">${count(own.length, "app")}</span></p>
          <ul>${listed.map((app) => this.#renderApp(app, now))}</ul>
        </div>`;
      })}
      ${room < 0 ? html`<p><button class="link" @click=${showMore}>Show more apps (${number(-room)} left)</button></p>` : nothing}`;
  }

  #renderApp(app: PlacedApp, now: number) {
    const { open } = this;
    return html`<li>
      <span class="app">${literal(app.app || (app.kind === "INFERENCE" ? "model service" : "app"))}</span>
      <span class="place">
        ${open ? html`<button class="link" @click=${() => open(app.authority)}>${literal(app.authority)}</button>` : nothing}
        ${app.port ? `port ${app.port}` : literal(app.subdomain ?? "")}
        ${app.stranded ? html`<span class="tag warn">stranded</span>` : nothing}
        ${app.createdAt ? html`<span class="muted">· opened ${ago(app.createdAt, now)}</span>` : nothing}
      </span>
      <span class="ids muted">
        ${app.endpointId ? html`service <code>${app.endpointId}</code>` : nothing}
        ${app.sessionIds.map((id) => html`session <code>${id}</code> `)}
      </span>
    </li>`;
  }
}

export const appStyles = css`
  .apps li { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 10px; padding: 3px 0; border-top: 1px solid var(--_rc-border); }
  .apps .app { flex: 0 0 7em; }
  .apps .place { flex: 1 1 14em; }
  .apps .ids { flex: 1 1 24em; font-size: 12px; }
  .apps .link { white-space: normal; overflow-wrap: anywhere; }
`;
