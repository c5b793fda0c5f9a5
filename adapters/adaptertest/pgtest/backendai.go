package pgtest

import (
	_ "embed" // for the fixture
	"testing"
)

// Shape is one of the two forms that Backend.AI's tables have in the field.
type Shape string

// The shapes.
const (
	// FromModels is made from its models in one step, and has few defaults.
	FromModels Shape = "models"
	// FromMigrations has grown through its migrations: other column order, more
	// defaults, and no PREOPEN, VNC or RDP among the protocols.
	FromMigrations Shape = "migrations"
)

// Shapes lists every shape.
var Shapes = []Shape{FromModels, FromMigrations}

// The workers that [Database.LoadBackendAI] inserts.
const (
	// PortWorker is ALIVE: HTTP on ports 10205-10208 of stock1.example.org, with
	// one circuit, PortCircuitID, on port 10206.
	PortWorker    = "stock-port"
	PortWorkerID  = "10000000-0000-4000-8000-000000000001"
	PortCircuitID = "20000000-0000-4000-8000-000000000001"
	// WildcardWorker is ALIVE: HTTP for inference under .apps.example.org, with one
	// filter, session.domain_name=lab, and one circuit.
	WildcardWorker   = "stock-wildcard"
	WildcardWorkerID = "10000000-0000-4000-8000-000000000002"
	// LostWorker is LOST, and has no circuit.
	LostWorker   = "stock-lost"
	LostWorkerID = "10000000-0000-4000-8000-000000000003"
)

var (
	//go:embed backendai/tables.sql
	tables string
	//go:embed backendai/models.sql
	fromModels string
	//go:embed backendai/migrations.sql
	fromMigrations string
	//go:embed backendai/rows.sql
	rows string
)

// LoadBackendAI creates the tables of Backend.AI's app-proxy coordinator that
// rollcall uses, with a few rows. It returns d.
func (d Database) LoadBackendAI(t testing.TB, shape Shape) Database {
	t.Helper()
	rest := map[Shape]string{FromModels: fromModels, FromMigrations: fromMigrations}[shape]
	d.Exec(t, tables+rest) // a new enum value cannot be used in its own transaction
	d.Exec(t, rows)
	return d
}
