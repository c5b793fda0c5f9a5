# Run `make generate` after a change to the schema or to operations.graphql.
schema: ../../../graph/schema/*.graphqls
operations: operations.graphql
generated: generated.go
# A null stays a null in `-o json`.
optional: pointer

bindings:
  DateTime: {type: time.Time}
  # Enums are only printed and passed on, and a newer coordinator may have more values.
  DirectRegistrationPhase: {type: string}
  DiscoveryHealth: {type: string}
  DiscoverySource: {type: string}
  FleetRole: {type: string}
  FrontendMode: {type: string}
  ProxyProtocol: {type: string}
  StatusChangeReason: {type: string}
  TrafficKind: {type: string}
  WorkerEventKind: {type: string}
  WorkerStatus: {type: string}
  WorkerWarningCode: {type: string}
