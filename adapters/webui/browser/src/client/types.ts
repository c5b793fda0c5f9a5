// What the operations in operations.ts answer. The schema describes each field.

export type Status = "ALIVE" | "LOST" | "TERMINATED";
export type Health = "HEALTHY" | "DEGRADED" | "UNAVAILABLE";
export type Source = "REDIS" | "ETCD" | "DIRECT";
export type Reason =
  | "DISCOVERED" | "REGISTERED" | "RECOVERED" | "UNREGISTERED"
  | "MISSING" | "HEARTBEAT_EXPIRED" | "RETIRED" | "MIRRORED";

export interface Pair {
  key: string;
  value: string;
}

/** As much of a worker as a row of the table needs. */
export interface Summary {
  id: string;
  authority: string;
  status: Status;
  statusChangedAt: string | null;
  statusReason: Reason | null;
  cordoned: boolean;
  canTakeApp: boolean;
  directOnly: boolean;
  discoverySources: Source[];
  hostname: string;
  protocol: string;
  frontendMode: "PORT" | "WILDCARD_DOMAIN";
  portRange: { start: number; end: number } | null;
  wildcardDomain: string | null;
  wildcardTrafficPort: number | null;
  acceptedTraffics: string[];
  availableSlots: number | null;
  occupiedSlots: number;
  nodes: number;
}

export interface Row extends Summary {
  warnings: { code: "PORT_OVERLAP" | "SPEC_DISAGREEMENT" }[];
}

export interface Detail extends Summary {
  rowId: string;
  statusExplanation: string;
  held: boolean;
  cordon: { reason: string; createdAt: string; expiresAt: string | null } | null;
  apiPort: number;
  tlsListen: boolean;
  tlsAdvertised: boolean;
  filteredAppsOnly: boolean;
  appFilters: Pair[];
  instances: Instance[];
  warnings: { message: string }[];
  history: WorkerEvent[];
  availability: Availability;
  lastSeenAt: string | null;
  createdAt: string;
}

export interface Instance {
  instanceId: string;
  source: Source;
  version: string | null;
  labels: Pair[];
  differingFields: string[];
  firstSeenAt: string | null;
  lastHeartbeatAt: string | null;
}

export interface Availability {
  from: string;
  to: string;
  uptime: number;
  flaps: number;
  periods: { status: Status; from: string; to: string }[];
}

export interface WorkerEvent {
  cursor: string;
  kind: "STATUS" | "SPEC" | "CORDON" | "INSTANCES";
  authority: string;
  previousStatus: Status | null;
  status: Status;
  reason: Reason | null;
  source: Source | null;
  changedFields: string[];
  note: string | null;
  occurredAt: string;
}

export interface Change {
  event: WorkerEvent;
  worker: Summary;
}

export interface Backend {
  source: Source;
  address: string;
  health: Health;
  records: number;
  lastSuccessAt: string | null;
  lastError: string | null;
  failingSince: string | null;
  hints: string | null;
  hold: { reason: string; until: string } | null;
}

export interface Migration {
  phase: string;
  nextPhase: string | null;
  nextPhaseSafe: boolean;
  directOnlyWorkers: number;
  discoveredOnlyWorkers: number;
  bothWorkers: number;
  mirroredWorkers: number;
}

export interface Discovery {
  health: Health;
  serviceGroup: string;
  backends: Backend[];
  aliveWorkers: number;
  lostWorkers: number;
  heldWorkers: number;
  heldAuthorities: string[];
  rejectedRecords: { source: Source; key: string; authority: string | null; reason: string; since: string | null }[];
  rejectedRecordCount: number;
  bareRecords: { source: Source; key: string; authority: string; advice: string }[];
  bareRecordCount: number;
  migration: Migration;
  databaseError: string | null;
  writeError: string | null;
  lastSyncAt: string | null;
}

export interface Tally {
  added: number;
  updated: number;
  recovered: number;
  lost: number;
}
