package bunstore

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
)

func attached(t *testing.T, d pgtest.Database, shape pgtest.Shape) *Store {
	return prepared(t, Config{URL: d.LoadBackendAI(t, shape).URL(), Attach: true})
}

func TestAttach(t *testing.T) {
	cases := map[string]func(*testing.T, pgtest.Database){
		"a protocol that the type lacks is refused alone": missingProtocol,
		"odd rows are mirrored once":                      oddRows,
		"a changed column pauses writes":                  changedColumn,
		"circuits are read or fail":                       readsCircuits,
	}
	for _, shape := range pgtest.Shapes {
		cases["leaves alone what is Backend.AI's, from "+string(shape)] = func(t *testing.T, d pgtest.Database) {
			leavesBackendAIAlone(t, d.LoadBackendAI(t, shape), pgtest.WildcardWorker)
		}
	}
	onPostgres(t, cases)
}

// leavesBackendAIAlone takes one existing worker through every kind of write,
// beside a new one.
func leavesBackendAIAlone(t *testing.T, d pgtest.Database, adopted string) {
	theirs := func() map[string]string {
		const tables = "(SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relname NOT LIKE 'rollcall%')"
		state := map[string]string{}
		for name, query := range map[string]string{
			"columns":     "SELECT * FROM pg_attribute WHERE attrelid IN " + tables,
			"defaults":    "SELECT * FROM pg_attrdef WHERE adrelid IN " + tables,
			"constraints": "SELECT * FROM pg_constraint WHERE conrelid IN " + tables + " OR confrelid IN " + tables,
			"indexes":     "SELECT * FROM pg_index WHERE indrelid IN " + tables,
			"triggers":    "SELECT * FROM pg_trigger",
			"enums":       "SELECT * FROM pg_enum",
			"circuits":    "SELECT xmin, * FROM circuits",
			"filters":     "SELECT xmin, * FROM worker_app_filters",
			"slots":       "SELECT id, authority, occupied_slots, created_at FROM workers WHERE authority <> 'new'",
			"other rows":  "SELECT xmin, * FROM workers WHERE authority NOT IN ('new', '" + adopted + "')",
		} {
			if state[name] = d.Text(t, "SELECT string_agg(r::text, E'\\n' ORDER BY r::text) FROM ("+query+") r"); state[name] == "" {
				t.Fatalf("the fixture has no %s", name)
			}
		}
		return state
	}
	before := theirs()

	store := prepared(t, Config{URL: d.URL(), Attach: true})
	leadership := lead(t, store)
	equal(t, "mirrored", len(mustUpdate(t, leadership, repairing, drifted(t, leadership)...).Changes), 3)
	mustUpdate(t, leadership, joiningAs(func(i *domain.Instance) { i.Spec.AppFilters = []domain.AppFilter{{Key: "k", Value: "v"}} }), adopted, "new")
	equal(t, "filters of ours", d.Text(t, "SELECT count(*) FROM worker_app_filters WHERE property_name = 'k'"), "2")
	mustUpdate(t, store, reconciling(func(string) domain.Intent { return domain.Intent{Cordon: &domain.Cordon{}} }), adopted)
	mustUpdate(t, leadership, joining, adopted, "new")
	mustUpdate(t, leadership, leaving, adopted)
	equal(t, "rows of ours", d.Text(t, `SELECT string_agg(concat_ws(' ', status, nodes, port_range, available_slots, accepted_traffics), ', ' ORDER BY status)
		FROM workers WHERE authority IN ('new', $1)`, adopted), "ALIVE 1 {10205,10300} 96 {INTERACTIVE,INFERENCE}, LOST 0 {10205,10300} 96 {}")
	equal(t, "drifted", drifted(t, leadership), []string(nil))
	equal(t, "Backend.AI's", theirs(), before)
}

func missingProtocol(t *testing.T, d pgtest.Database) {
	store := attached(t, d, pgtest.FromMigrations)
	decide := joiningAs(func(i *domain.Instance) {
		if i.Authority == "vnc" {
			i.Spec.Protocol = domain.VNC
		}
	})
	commit, err := store.Update(t.Context(), []string{"a", "vnc", "z"}, decide)
	ok(t, err)
	wantError(t, commit.Refused["vnc"], false, "use one of http, grpc, h2, tcp")
	if field, isField := errors.AsType[*domain.FieldError](commit.Refused["vnc"]); !isField || field.Field != "protocol" {
		t.Errorf("got %#v, want a FieldError for protocol", commit.Refused["vnc"])
	}
	equal(t, "workers", statuses(t, store), map[string]domain.Status{"a": domain.Alive, "z": domain.Alive})

	d.Exec(t, "ALTER TYPE proxyprotocol ADD VALUE 'VNC'")
	mustUpdate(t, store, decide, "vnc")
}

func oddRows(t *testing.T, d pgtest.Database) {
	store := attached(t, d, pgtest.FromModels)
	leadership := lead(t, store)
	d.Exec(t, "ALTER TYPE appmode ADD VALUE 'BATCH'; ALTER TYPE proxyprotocol ADD VALUE 'QUIC'")
	mustUpdate(t, leadership, repairing, drifted(t, leadership)...)
	for _, oddity := range []string{
		"status = 'DRAINING'", "status = ''", "status = 'ALIVE', nodes = -3", "port_range = NULL", "port_range = '{9,1}'",
		"port_range = '{}'", "port_range = '{1,NULL}'", "port_range = '{{1,2},{3,4}}'", "port_range = '[5:6]={1,2}'",
		"port_range = '{-2147483648,2147483647}'", "wildcard_domain = '', wildcard_traffic_port = 0, available_slots = -7",
		"accepted_traffics = '{NULL,BATCH,BATCH}'", "protocol = 'QUIC'",
		"created_at = NULL, updated_at = NULL, api_port = 1", "created_at = 'infinity', updated_at = '-infinity', api_port = 2",
		"created_at = '20000-01-01', updated_at = '0100-01-01 BC', api_port = 3",
	} {
		const rowSQL = "SELECT w FROM workers w WHERE authority = $1"
		d.Exec(t, "UPDATE workers SET "+oddity+" WHERE authority = $1", pgtest.PortWorker)
		before := d.Text(t, rowSQL, pgtest.PortWorker)
		equal(t, oddity+": drifted", drifted(t, leadership), []string{pgtest.PortWorker})
		mustUpdate(t, leadership, repairing, pgtest.PortWorker)
		equal(t, oddity+": still drifted", drifted(t, leadership), []string(nil))
		equal(t, oddity+": workers", len(statuses(t, store)), 3)
		equal(t, oddity+": row", d.Text(t, rowSQL, pgtest.PortWorker), before)
	}
}

func changedColumn(t *testing.T, d pgtest.Database) {
	store := attached(t, d, pgtest.FromModels)
	mustUpdate(t, store, joining, "before")
	for _, upgrade := range []struct{ change, undo, words string }{
		{"RENAME nodes TO replicas", "RENAME replicas TO nodes", "workers.nodes is missing"},
		{"ALTER api_port TYPE text", "ALTER api_port TYPE integer USING api_port::integer", "workers.api_port has type text"},
		{"ALTER updated_at TYPE timestamp", "ALTER updated_at TYPE timestamptz", "workers.updated_at has type timestamp,"},
	} {
		d.Exec(t, "ALTER TABLE workers "+upgrade.change)
		for range 2 {
			_, err := store.Update(t.Context(), []string{upgrade.change}, joining)
			wantError(t, err, true, "writes are paused, because column "+upgrade.words)
		}
		wantError(t, open(t, Config{URL: d.URL(), Attach: true}).Prepare(t.Context()), false, upgrade.words)
		d.Exec(t, "ALTER TABLE workers "+upgrade.undo)
		equal(t, "changes once undone", len(mustUpdate(t, store, joining, upgrade.change).Changes), 1)
	}
	d.Exec(t, "ALTER TABLE workers ADD region text, ALTER hostname TYPE text, ALTER nodes TYPE bigint")
	mustUpdate(t, store, joining, "after a harmless upgrade")
}

func readsCircuits(t *testing.T, d pgtest.Database) {
	store := attached(t, d, pgtest.FromModels)
	ids := []uuid.UUID{uuid.MustParse(pgtest.PortWorkerID), uuid.MustParse(pgtest.WildcardWorkerID)}
	d.Exec(t, "UPDATE circuits SET envs = NULL, route_info = '[]' WHERE id = $1", pgtest.PortCircuitID)
	circuits, err := store.Circuits(t.Context(), ids)
	ok(t, err)
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	equal(t, "subdomain of the oldest", circuits[0].Subdomain, new("chat"))
	equal(t, "the rest", circuits[1:], []domain.Circuit{{
		ID: uuid.MustParse(pgtest.PortCircuitID), WorkerID: ids[0], App: new("notebook"), Protocol: domain.HTTP,
		Traffic: domain.Interactive, FrontendMode: domain.PortMode, Port: new(10206),
		UserID:     new(uuid.MustParse("30000000-0000-4000-8000-000000000001")),
		SessionIDs: []uuid.UUID{uuid.MustParse("40000000-0000-4000-8000-000000000001")},
		RouteInfo:  json.RawMessage("[]"), CreatedAt: at, UpdatedAt: at,
	}})

	circuits, err = store.Circuits(t.Context(), []uuid.UUID{uuid.MustParse(pgtest.LostWorkerID)})
	ok(t, err)
	equal(t, "circuits of a worker that has none", len(circuits), 0)
	d.Exec(t, "DROP TABLE circuits")
	_, err = store.Circuits(t.Context(), ids)
	wantError(t, err, true, "circuits")
}
