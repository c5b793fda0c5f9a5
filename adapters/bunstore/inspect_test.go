package bunstore

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
)

func inspect(t *testing.T, config Config) Inspection {
	t.Helper()
	inspection, err := Inspect(t.Context(), config)
	ok(t, err)
	equal(t, "the clock's distance from ours", time.Since(inspection.Now).Round(time.Hour), time.Duration(0))
	return inspection
}

// previewJoining sums up what would happen if the named workers joined.
func previewJoining(t *testing.T, config Config, authorities ...string) []string {
	t.Helper()
	previews, err := open(t, config).Preview(t.Context(), authorities, func(stored domain.Stored) domain.Outcome {
		for _, authority := range authorities {
			if stored.Worker.Authority == authority {
				return joining(stored)
			}
		}
		return repairing(stored)
	})
	ok(t, err)
	var lines []string
	for _, p := range previews {
		lines = append(lines, fmt.Sprintf("%s exists=%v write=%v", p.Stored.Worker.Authority, p.Stored.Row != nil, p.Outcome.WriteRow))
	}
	return lines
}

// inspectsOurOwn starts from an empty database, which isEmpty recognises.
func inspectsOurOwn(t *testing.T, config Config, product string, isEmpty func() bool) {
	i := inspect(t, config)
	equal(t, "when empty", []any{strings.Fields(i.Server)[0], i.Owner, i.SchemaVersion, i.HasLeader, i.Unfit}, []any{product, OwnerNobody, "", false, nil})
	equal(t, "preview when empty", previewJoining(t, config, "a"), []string{"a exists=false write=true"})
	equal(t, "still empty", isEmpty(), true)

	store := prepared(t, config)
	mustUpdate(t, lead(t, store), joining, "a", "c")
	i = inspect(t, config)
	equal(t, "in use", []any{i.Owner, i.SchemaVersion, i.HasLeader, i.Protocols}, []any{OwnerRollcall, i.LatestSchemaVersion, true, allProtocols()})
	equal(t, "preview in use", previewJoining(t, config, "b", "a"), []string{"a exists=true write=false", "b exists=false write=true", "c exists=true write=false"})
	equal(t, "workers", len(statuses(t, store)), 2)
}

func TestInspectSQLite(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	inspectsOurOwn(t, Config{URL: "sqlite:" + filepath.Join(dir, "new.db")}, "SQLite", func() bool {
		files, err := os.ReadDir(dir)
		return err == nil && len(files) == 0
	})
}

func TestInspectPostgres(t *testing.T) {
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"our own": func(t *testing.T, d pgtest.Database) {
			inspectsOurOwn(t, Config{URL: d.URL()}, "PostgreSQL", func() bool { return d.Text(t, ourTablesSQL) == "0" })
		},
		"Backend.AI's, with a role that can only read": func(t *testing.T, d pgtest.Database) {
			d.LoadBackendAI(t, pgtest.FromMigrations).Exec(t, "CREATE ROLE reader LOGIN PASSWORD 'x' IN ROLE pg_read_all_data")
			config := Config{URL: d.As("reader", "x").URL()}
			wantError(t, inspect(t, config).Unfit, false, "pass --attach")

			config.Attach = true
			i := inspect(t, config)
			equal(t, "inspection", []any{i.Owner, i.SchemaVersion, i.Protocols, i.Unfit},
				[]any{OwnerBackendAI, "", []domain.Protocol{domain.HTTP, domain.GRPC, domain.HTTP2, domain.TCP}, nil})
			equal(t, "preview", previewJoining(t, config, pgtest.PortWorker, "new"), []string{
				"new exists=false write=true", "stock-lost exists=true write=false",
				"stock-port exists=true write=true", "stock-wildcard exists=true write=false",
			})
		},
	})
}
