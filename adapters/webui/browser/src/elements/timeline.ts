import { css, html, svg } from "lit";
import type { Availability } from "../client/types.ts";
import { count, duration, moment } from "./words.ts";

/** The least width of a period, in percent: an outage of a second must show in a week. */
const sliver = 0.5;

export function timeline({ from, to, uptime, flaps, periods }: Availability) {
  const start = Date.parse(from);
  const span = Math.max(1, Date.parse(to) - start);
  const outagesLast = periods.toSorted((a, b) => Number(a.status === "LOST") - Number(b.status === "LOST"));
  // Rounded down, so that 100% means no outage at all.
  const percent = `${Math.floor(uptime * 10_000) / 100}%`;
  return html`
    <svg class="timeline" role="img" aria-label="ALIVE for ${percent} of the last ${duration(span)}">
      ${outagesLast.map((period) => {
        const [begin, end] = [Date.parse(period.from), Date.parse(period.to)];
        const width = Math.max(sliver, ((end - begin) / span) * 100);
        const x = Math.min(100 - width, ((begin - start) / span) * 100);
        return svg`<rect class=${period.status} x="${x}%" width="${width}%" height="100%">
          <title>${period.status} for ${duration(end - begin)} from ${moment(begin)}</title>
        </rect>`;
      })}
    </svg>
    <p class="axis">
      <span class="muted">${duration(span)} ago</span>
      <span><b>${percent}</b> uptime · ${count(flaps, "flap")}</span>
      <span class="muted">now</span>
    </p>`;
}

export const timelineStyles = css`
  .timeline { width: 100%; height: 22px; border-radius: 4px; background: var(--_rc-border); shape-rendering: crispEdges; }
  .timeline .ALIVE { fill: color-mix(in srgb, var(--_rc-good) 50%, var(--_rc-background)); }
  .timeline .LOST { fill: var(--_rc-bad); }
  .timeline .TERMINATED { fill: var(--_rc-border); }
  .axis { display: flex; justify-content: space-between; margin-top: -4px; font-size: 12px; }
`;
