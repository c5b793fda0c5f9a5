// What the forms that cordon one worker or many have in common.
import { html, nothing } from "lit";
import { readUnserved } from "../client/capacity.ts";
import type { Session } from "../client/session.ts";
import { kindOfApp } from "./words.ts";

const hour = 3600;
const expiries = { "Until lifted": 0, "For 15 minutes": hour / 4, "For 1 hour": hour, "For 4 hours": 4 * hour, "For 1 day": 24 * hour };

export function cordonFields({ reason = "", expires = true } = {}) {
  return html`<div class="line">
    <input name="reason" aria-label="Reason" placeholder="Reason, for others" value=${reason} required pattern=".*\\S.*" maxlength="1024" autocomplete="off">
    ${expires ? html`<select name="expiry" aria-label="Expiry">
      ${Object.entries(expiries).map(([name, seconds]) => html`<option value=${seconds}>${name}</option>`)}
    </select>` : nothing}
  </div>`;
}

export function readCordon(form: FormData, now: number): { reason: string; expiresAt: string | null } {
  const seconds = Number(form.get("expiry"));
  return { reason: String(form.get("reason")), expiresAt: seconds ? new Date(now + seconds * 1000).toISOString() : null };
}

export async function unservedWarning(session: Session, authorities: string[]) {
  const unserved = await readUnserved(session, authorities);
  return unserved.length ? html`<p class="notice warn">This leaves no worker for new ${unserved.map(kindOfApp).join(" or ")} apps.</p>` : nothing;
}
