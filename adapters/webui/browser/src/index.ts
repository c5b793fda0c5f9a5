// The entry point of /embed/rollcall.js.
import { RollcallFleet } from "./elements/fleet.ts";
import type { Events } from "./elements/live-element.ts";
import { RollcallStatus } from "./elements/status.ts";
import { RollcallTable } from "./elements/table.ts";
import { RollcallWorker } from "./elements/worker.ts";

const elements = {
  "rollcall-table": RollcallTable,
  "rollcall-status": RollcallStatus,
  "rollcall-worker": RollcallWorker,
  "rollcall-fleet": RollcallFleet,
};

// A page may load this script from two coordinators.
for (const [name, element] of Object.entries(elements)) {
  if (!customElements.get(name)) customElements.define(name, element);
}

declare global {
  interface HTMLElementEventMap extends Events {}

  interface HTMLElementTagNameMap {
    "rollcall-fleet": RollcallFleet;
    "rollcall-status": RollcallStatus;
    "rollcall-worker": RollcallWorker;
  }
}
