import { html } from "lit";
import { guard } from "lit/directives/guard.js";
import { naturally } from "../client/roster.ts";
import { DiscoverySource, type Row } from "../client/types.ts";
import { labelText, type View } from "../client/view.ts";
import { literal, sourceName } from "./words.ts";

const menus = {
  source: {
    ...Object.fromEntries(Object.values(DiscoverySource).map((source) => [source.toLowerCase(), sourceName(source)])),
    direct: "Direct",
    "direct-only": "Direct only",
  },
  protocol: { http: "HTTP", http2: "HTTP2", grpc: "GRPC", tcp: "TCP", preopen: "PREOPEN", vnc: "VNC", rdp: "RDP" },
  mode: { port: "Port", wildcard_domain: "Wildcard domain" },
  traffic: { interactive: "Interactive", inference: "Inference" },
};

/** Any other label can be typed. */
const suggestedLabels = 200;

export const noFilters = { q: "", show: "", source: "", protocol: "", mode: "", traffic: "", label: "", version: "" };

/** The filters besides the search and the tiles. */
export function filters(rows: readonly Row[], view: View, filter: (change: Partial<View>) => void) {
  const onChange = (key: keyof View) => (event: Event) => filter({ [key]: (event.target as HTMLInputElement).value });
  const menu = (key: keyof View, options: [string, string][]) => {
    const chosen = view[key];
    const unset = chosen ? `Any ${key}` : key.charAt(0).toUpperCase() + key.slice(1);
    return html`<select aria-label="Filter by ${key}" class=${chosen ? "set" : ""} @change=${onChange(key)}>
      ${[["", unset], ...options].map(([value, name]) => html`<option value=${value} .selected=${value === chosen}>${name}</option>`)}
    </select>`;
  };
  const versions = () => [...new Set([view.version, ...rows.map((row) => row.version ?? "")])].filter(Boolean).sort(naturally);
  return html`
    <input class=${view.label ? "label set" : "label"} aria-label="Filter by label" placeholder="label=value" list="labels" autocomplete="off"
      .value=${view.label} @change=${onChange("label")}>
    <datalist id="labels">${guard([rows], () => commonLabels(rows).map((label) => html`<option value=${label}></option>`))}</datalist>
    ${guard([rows, view.version], () => menu("version", versions().map((version) => [version, literal(version)])))}
    ${Object.entries(menus).map(([key, options]) => menu(key as keyof View, Object.entries(options)))}`;
}

function commonLabels(rows: readonly Row[]): string[] {
  const uses = new Map<string, number>();
  for (const row of rows) for (const label of row.labels.map(labelText)) uses.set(label, (uses.get(label) ?? 0) + 1);
  return [...uses].sort(([, a], [, b]) => b - a).slice(0, suggestedLabels).map(([label]) => label).sort(naturally);
}
