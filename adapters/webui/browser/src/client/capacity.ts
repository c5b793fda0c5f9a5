import { Capacities, Unserved } from "./operations.ts";
import { asFailure, type Session } from "./session.ts";
import type { Capacity } from "./types.ts";

export function readCapacity(session: Session): Promise<Capacity[]> {
  return session.request(Capacities, {}).then(({ fleetCapacity }) => fleetCapacity, noneIfUncounted);
}

/** The kinds of app that no worker could take if these were cordoned. */
export function readUnserved(session: Session, authorities: string[]): Promise<Capacity[]> {
  return session.request(Unserved, { authorities }).then(({ unservedWithout }) => unservedWithout, noneIfUncounted);
}

/** A Go program may give its coordinator a store that cannot count slots. */
function noneIfUncounted(error: unknown): Capacity[] {
  if (asFailure(error).code === "BAD_USER_INPUT") return [];
  throw error;
}
