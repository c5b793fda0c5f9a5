package bunstore

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/google/uuid"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/schema"

	"github.com/appproxy-discovery/rollcall/domain"
)

// There is one model for each table, for both databases. A type in a tag is
// PostgreSQL's own name for it. The first three tables are Backend.AI's.

type workerRow struct {
	bun.BaseModel `bun:"table:workers,alias:w"`

	ID             uuid.UUID `bun:",pk,type:uuid"`
	Authority      string    `bun:",skipupdate"`
	Status         domain.Status
	Nodes          int
	AvailableSlots int
	OccupiedSlots  int `bun:",skipupdate"`
	storedSpec
	CreatedAt moment `bun:",type:timestamptz,skipupdate"`
	UpdatedAt moment `bun:",type:timestamptz"`
}

type filterRow struct {
	bun.BaseModel `bun:"table:worker_app_filters,alias:f"`

	ID     uuid.UUID `bun:",pk,type:uuid"`
	Worker uuid.UUID `bun:",type:uuid"`
	Key    string    `bun:"property_name"`
	Value  string    `bun:"property_value"`
}

// circuit has the fields of [domain.Circuit], so that one converts to the other.
type circuit struct {
	ID               uuid.UUID `bun:",pk"`
	WorkerID         uuid.UUID `bun:"worker"`
	App              *string
	Protocol         domain.Protocol
	Traffic          domain.TrafficKind `bun:"app_mode"`
	FrontendMode     domain.FrontendMode
	Port             *int
	Subdomain        *string
	Arguments        *string
	OpenToPublic     bool
	AllowedClientIPs *string `bun:"allowed_client_ips"`
	UserID           *uuid.UUID
	EndpointID       *uuid.UUID
	RuntimeVariant   *string
	SessionIDs       []uuid.UUID `bun:"session_ids,scanonly"`
	Envs             json.RawMessage
	RouteInfo        json.RawMessage
	CreatedAt        time.Time
	UpdatedAt        time.Time
}

// stateRow is our own state of a worker. Document is the worker; the other columns
// repeat parts of it, to filter and sort by.
type stateRow struct {
	bun.BaseModel `bun:"table:rollcall_workers,alias:r"`

	Authority       string    `bun:",pk"`
	ID              uuid.UUID `bun:",type:uuid"`
	CreatedAt       time.Time
	StatusChangedAt time.Time
	CordonExpiresAt time.Time `bun:",nullzero"`
	// HostHash is set while the worker is ALIVE and has a port range. A hostname
	// itself may be too long for an index.
	HostHash           int64 `bun:",nullzero"`
	PortStart, PortEnd int
	Slots, Nodes       int
	SourceBits         int
	TrafficBits        int
	Cordoned, Mirrored bool
	Status             domain.Status
	Protocol           domain.Protocol
	FrontendMode       domain.FrontendMode
	Hostname           string
	FoldedAuthority    string
	FoldedHostname     string
	// Fingerprint is that of Backend.AI's rows as the last update found or left them,
	// after [stateFormat].
	Fingerprint string `bun:"imprint"`
	Document    string
	// Losses and Probes are JSON, and the rest of the worker.
	Losses, Probes string    `bun:",nullzero"`
	UnexpectedAt   time.Time `bun:",nullzero"`

	// operations.go describes these.
	Labels, Version, CordonActor, FormerDomain                string    `bun:",nullzero"`
	ArchivedAt, CordonAt, FormerDomainFrom, FormerDomainUntil time.Time `bun:",nullzero"`
}

type instanceRow struct {
	bun.BaseModel `bun:"table:rollcall_instances,alias:i"`

	Authority  string `bun:",pk"`
	Backend    string `bun:",pk"`
	InstanceID string `bun:",pk"`
	// SeenAt is the latest saved heartbeat. HeardAt is set for direct instances
	// only, from the moment that they are added. Both are on the database's clock.
	SeenAt  moment `bun:",type:timestamptz"`
	HeardAt moment `bun:",type:timestamptz"`
}

type eventRow struct {
	bun.BaseModel `bun:"table:rollcall_events,alias:e"`

	Seq        int64 `bun:",pk"`
	At         time.Time
	WorkerID   uuid.UUID
	Authority  string
	Kind       domain.EventKind
	FromStatus domain.Status
	ToStatus   domain.Status
	Reason     domain.Reason
	Source     domain.Source
	// Fields has spaces between the names.
	Fields     string
	Note       string
	Unexpected bool
	Actor      string
}

// logRow is the only row of its table, and every update locks it.
type logRow struct {
	bun.BaseModel `bun:"table:rollcall_log,alias:l"`

	Name         string
	Head, Pruned int64
	// Epoch rises with each new leader.
	Epoch                      int64
	ReportVersion              int64
	RefreshTicket, ForceTicket int64
	ForcedBy                   string
}

type backendRow struct {
	bun.BaseModel `bun:"table:rollcall_backends"`

	Backend    string `bun:",pk"`
	Identity   string
	Revision   int64
	Failing    bool
	HoldUntil  time.Time `bun:",nullzero"`
	HoldReason string
}

type staleRow struct {
	bun.BaseModel `bun:"table:rollcall_stale_records"`

	Backend    string `bun:",pk"`
	InstanceID string `bun:",pk"`
	Beat       int64
}

type sinkRow struct {
	bun.BaseModel `bun:"table:rollcall_sinks"`

	Name string `bun:",pk"`
	Log  string
	Seq  int64
}

// reportRow is the only row of its table. The report is in Go's own JSON: every
// leader writes a new one, so none has to outlive a release.
//
// JSON columns are strings here, since Bun's own encoding alters a \u0000 in text.
type reportRow struct {
	bun.BaseModel `bun:"table:rollcall_report"`

	Document string
}

var tables = pgdialect.New().Tables()

// columnsOf returns a model's columns, in the order of its fields.
func columnsOf[Model any]() []*schema.Field { return tables.Get(reflect.TypeFor[Model]()).Fields }
