package bunstore

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// tellsSilence has a direct instance heard, on the database's clock, an hour ahead.
func tellsSilence(t *testing.T, config Config) {
	store := prepared(t, config)
	direct := instance("a")
	direct.Source, direct.Backend = domain.SourceDirect, domain.DirectBackend
	mustUpdate(t, store, joining, "a")
	mustUpdate(t, store, joiningAs(func(i *domain.Instance) { *i = direct }), "a")
	for _, age := range []time.Duration{0, -time.Hour} {
		if age != 0 {
			ok(t, store.SaveHeartbeats(t.Context(), []ports.Heartbeat{{InstanceRef: direct.Ref(), Age: age}}))
		}
		mustUpdate(t, store, func(stored domain.Stored) domain.Outcome {
			silence, known := stored.DirectSilence[direct.InstanceID]
			equal(t, "silence", []any{known, silence.Round(time.Hour)}, []any{true, age})
			return domain.Outcome{}
		}, "a")
	}
}

// keepsText writes, singly and in bulk, what looks like the syntax of SQL, of COPY,
// of JSON or of Bun.
func keepsText(t *testing.T, config Config) {
	store := prepared(t, config)
	leadership := lead(t, store)
	texts := []string{"NULL", `\N`, `\u0000`, `\\u0000`, "a\n\\.\nb\r", `', '`, `"`, "?", "?0", "?TableName", "$1", "; COMMIT; --", "e'\\", "\ufffd"}
	for _, size := range []int{1, copyThreshold} {
		for _, text := range texts {
			authorities := names(size)
			for i := range authorities {
				authorities[i] += fmt.Sprint(size, text)
			}
			for _, hostname := range []string{text, text + text} {
				mustUpdate(t, store, joiningAs(func(i *domain.Instance) {
					i.InstanceID, i.Spec.Hostname, i.Spec.AppFilters = text, hostname, []domain.AppFilter{{Key: text, Value: hostname}}
				}), authorities...)
				mustUpdate(t, store, func(stored domain.Stored) domain.Outcome {
					equal(t, "row", []any{stored.Row.Spec.Hostname, stored.Row.Spec.AppFilters}, []any{hostname, []domain.AppFilter{{Key: text, Value: hostname}}})
					return domain.Outcome{}
				}, authorities...)
			}
		}
	}
	equal(t, "drifted", drifted(t, leadership), []string(nil))
	ok(t, leadership.Remember(t.Context(), ports.Memo{Report: &domain.Report{Held: texts}}))
	report, err := store.Report(t.Context())
	ok(t, err)
	equal(t, "report", report.Held, texts)
}

// ignoresReaders does all that a change needs while queries have every connection of theirs.
func ignoresReaders(t *testing.T, config Config) {
	store := prepared(t, config)
	for range store.read.Stats().MaxOpenConnections {
		conn, err := store.read.Conn(t.Context())
		ok(t, err)
		defer conn.Close()
	}
	ctx, leadership := t.Context(), lead(t, store)
	worker := mustUpdate(t, store, joining, "a").Changes[0].Worker
	found, err := store.FindWorkers(ctx, []uuid.UUID{uuid.New(), worker.ID})
	if err != nil || len(found) != 1 || found[0].Authority != "a" {
		t.Errorf("FindWorkers() = %v, %v; want only a", found, err)
	}
	failure := func(_ any, err error) error { return err }
	ok(t, errors.Join(
		store.SaveHeartbeats(ctx, []ports.Heartbeat{{InstanceRef: instance("a").Ref()}}),
		failure(store.Board(ctx)), failure(store.Report(ctx)), failure(store.RequestRefresh(ctx, false)),
		failure(leadership.Inherit(ctx)), failure(leadership.Drifted(ctx)), failure(leadership.Overdue(ctx, time.Minute, time.Now())),
		leadership.Remember(ctx, ports.Memo{Report: &domain.Report{}}), leadership.Pulse(ctx, nil),
	))
	own := ports.WithOwnWork(ctx)
	ok(t, errors.Join(
		failure(store.Workers(own, domain.WorkerQuery{Limit: 1})), failure(store.Events(own, domain.EventQuery{Limit: 1})), failure(store.Census(own)),
	))
	mustUpdate(t, leadership, leaving, "a")
}

// filtersByAnySource uses sources that this package has never heard of.
func filtersByAnySource(t *testing.T, config Config) {
	store := prepared(t, config)
	for _, source := range []domain.Source{"CONSUL", "ZOO", "ZOOKEEPER", domain.SourceRedis} {
		mustUpdate(t, store, joiningAs(func(i *domain.Instance) {
			i.Source, i.Labels = source, map[string]string{"sources": "ZOO"}
		}), string(source))
	}
	mustUpdate(t, store, leaving, "ZOO")
	page, err := store.Workers(t.Context(), domain.WorkerQuery{Limit: 10, Filter: domain.WorkerFilter{Sources: []domain.Source{"ZOO", domain.SourceRedis}}})
	ok(t, err)
	var found []domain.Source
	for _, w := range page.Workers {
		found = append(found, w.Sources...)
	}
	equal(t, "sources", found, []domain.Source{domain.SourceRedis, "ZOO"})
}

func TestBothDatabases(t *testing.T) {
	onServer := map[string]func(*testing.T, pgtest.Database){}
	for name, run := range map[string]func(*testing.T, Config){
		"an update tells a direct instance's silence": tellsSilence,
		"text stays text":               keepsText,
		"readers delay no change":       ignoresReaders,
		"any source can be filtered by": filtersByAnySource,
	} {
		t.Run("SQLite: "+name, func(t *testing.T) { run(t, sqliteFile(t)) })
		onServer[name] = func(t *testing.T, d pgtest.Database) { run(t, Config{URL: d.URL()}) }
	}
	t.Run("PostgreSQL", func(t *testing.T) { onPostgres(t, onServer) })
}
