// Every operation that the components send. A test validates each against the schema.
import type { Change, Detail, Discovery, Row, Tally, WorkerEvent } from "./types.ts";

/** A GraphQL document that carries the types of its answer and its variables. */
export type Operation<Answer, Variables = object> = string & { readonly types?: [Answer, Variables] };

const summary = `id authority status statusChangedAt statusReason cordoned canTakeApp directOnly discoverySources
  hostname protocol frontendMode portRange { start end } wildcardDomain wildcardTrafficPort acceptedTraffics
  availableSlots occupiedSlots nodes`;

const event = "cursor kind authority previousStatus status reason source changedFields note occurredAt";

export const Hello: Operation<{ viewer: { role: "VIEWER" | "OPERATOR" }; discoveryStatus: { serverTime: string } }> =
  "query Hello { viewer { role } discoveryStatus { serverTime } }";

export const Rows: Operation<
  { workers: { nodes: Row[]; pageInfo: { hasNextPage: boolean; endCursor: string | null } } },
  { authorities?: string[]; after: string | null }
> = `query Rows($authorities: [String!], $after: String) {
  workers(filter: { authority: $authorities }, first: 1000, after: $after) {
    nodes { ${summary} warnings { code } }
    pageInfo { hasNextPage endCursor }
  }
}`;

export const Activity: Operation<{ workerHistory: { nodes: WorkerEvent[]; eventCursor: string } }, { first: number }> =
  `query Activity($first: Int!) { workerHistory(first: $first) { nodes { ${event} } eventCursor } }`;

export const WorkerDetail: Operation<
  { workers: { nodes: Detail[]; eventCursor: string } },
  { authority: string; windowSeconds: number }
> = `query WorkerDetail($authority: String!, $windowSeconds: Int!) {
  workers(filter: { authority: [$authority] }, first: 1) {
    eventCursor
    nodes {
      ${summary} rowId statusExplanation held apiPort tlsListen tlsAdvertised filteredAppsOnly lastSeenAt createdAt
      cordon { reason createdAt expiresAt }
      appFilters { key value }
      instances { instanceId source version labels { key value } differingFields firstSeenAt lastHeartbeatAt }
      warnings { message }
      history(limit: 20) { ${event} }
      availability(windowSeconds: $windowSeconds) { from to uptime flaps periods { status from to } }
    }
  }
}`;

export const Changes: Operation<{ workerChanged: Change }, { after: string; authority?: string }> =
  `subscription Changes($after: String!, $authority: String) {
  workerChanged(after: $after, authority: $authority) { event { ${event} } worker { ${summary} } }
}`;

export const DiscoveryChanges: Operation<{ discoveryStatusChanged: Discovery }> = `subscription DiscoveryChanges {
  discoveryStatusChanged {
    health serviceGroup aliveWorkers lostWorkers heldWorkers heldAuthorities databaseError writeError lastSyncAt
    backends { source address health records lastSuccessAt lastError failingSince hints hold { reason until } }
    rejectedRecordCount rejectedRecords { source key authority reason since }
    bareRecordCount bareRecords { source key authority advice }
    migration { phase nextPhase nextPhaseSafe directOnlyWorkers discoveredOnlyWorkers bothWorkers mirroredWorkers }
  }
}`;

export const Refresh: Operation<{ refreshDiscovery: Tally }, { force: boolean }> =
  "mutation Refresh($force: Boolean!) { refreshDiscovery(force: $force) { added updated recovered lost } }";

export const Cordon: Operation<unknown, { authority: string; reason: string; expiresAt: string | null }> =
  `mutation Cordon($authority: String!, $reason: String!, $expiresAt: DateTime) {
  cordonWorker(authority: $authority, reason: $reason, expiresAt: $expiresAt) { worker { id } }
}`;

export const Uncordon: Operation<unknown, { authority: string }> =
  "mutation Uncordon($authority: String!) { uncordonWorker(authority: $authority) { worker { id } } }";

export const Retire: Operation<unknown, { authority: string }> =
  "mutation Retire($authority: String!) { retireWorker(authority: $authority) { worker { id } } }";
