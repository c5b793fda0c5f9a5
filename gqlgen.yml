# Run `make generate web` after a change to the schema. The resolvers are written by hand.
schema:
  - graph/schema/*.graphqls
exec:
  filename: graph/internal/generated/generated.go
  package: generated
  # The default starts a goroutine for every item of every list at once.
  worker_limit: 1
model:
  filename: graph/internal/model/generated.go
  package: model

skip_mod_tidy: true
skip_validation: true
omit_complexity: true
omit_getters: true
omit_resolver_fields: true
omit_root_models: true
omit_slice_element_pointers: true
omit_enum_json_marshalers: true
struct_fields_always_pointers: false

models:
  ID: {model: github.com/99designs/gqlgen/graphql.ID}
  Int: {model: github.com/99designs/gqlgen/graphql.Int}
  # The default keeps each field's context, and so its whole page, until the answer is written.
  Float: {model: github.com/99designs/gqlgen/graphql.Float}
  DateTime: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.DateTime}
  DirectRegistrationPhase: {model: github.com/appproxy-discovery/rollcall/domain.DirectPhase}
  DiscoveryHealth: {model: github.com/appproxy-discovery/rollcall/domain.Health}
  DiscoverySource: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.DiscoverySource}
  FrontendMode: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.FrontendMode}
  ProxyProtocol: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.ProxyProtocol}
  StatusChangeReason: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.StatusChangeReason}
  TrafficKind: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.TrafficKind}
  WorkerEventKind: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.WorkerEventKind}
  WorkerOrderField: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.WorkerOrderField}
  WorkerStatus: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.WorkerStatus}
  WorkerWarningCode: {model: github.com/appproxy-discovery/rollcall/domain.WarningCode}

  AppFilter: {model: github.com/appproxy-discovery/rollcall/domain.AppFilter}
  BareRecord: {model: github.com/appproxy-discovery/rollcall/domain.BareRecord}
  PortRange: {model: github.com/appproxy-discovery/rollcall/domain.PortRange}
  WorkerAvailability: {model: github.com/appproxy-discovery/rollcall/graph/internal/model.WorkerAvailability}
  WorkerStatusPeriod: {model: github.com/appproxy-discovery/rollcall/domain.Period}
  WorkerWarning: {model: github.com/appproxy-discovery/rollcall/domain.Warning}
  Worker:
    model: github.com/appproxy-discovery/rollcall/graph/internal/model.Worker
    fields:
      apps: {resolver: true}
      availability: {resolver: true}
      history: {resolver: true}
      warnings: {resolver: true}
