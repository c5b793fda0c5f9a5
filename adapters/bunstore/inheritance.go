package bunstore

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// verdictBatch keeps a statement within what both databases parse quickly.
const verdictBatch = 500

type backendRow struct {
	bun.BaseModel `bun:"table:rollcall_backends"`

	Backend    string `bun:",pk"`
	Identity   string
	Revision   int64
	Failing    bool
	HoldUntil  time.Time `bun:",nullzero"`
	HoldReason string
}

type verdictRow struct {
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

func (l *leadership) Inherit(ctx context.Context) (ports.LeaderState, error) {
	var (
		inheritance = ports.LeaderState{Progress: map[string]domain.Cursor{}}
		backends    []backendRow
		verdicts    []verdictRow
		sinks       []sinkRow
	)
	err := l.store.snapshot(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		for _, rows := range []any{&backends, &verdicts, &sinks} {
			if err := tx.NewSelect().Model(rows).Scan(ctx); err != nil {
				return err
			}
		}
		inheritance.Instances, err = readInstances(ctx, tx, "backend <> ?", domain.DirectBackend)
		return err
	})
	if err != nil {
		return ports.LeaderState{}, err
	}
	for _, b := range backends {
		inheritance.Backends = append(inheritance.Backends, domain.BackendMemory{
			Backend: b.Backend, Identity: domain.RegistryIdentity{Name: b.Identity, Revision: b.Revision},
			Failing: b.Failing, HoldUntil: b.HoldUntil.UTC(), HoldReason: b.HoldReason,
		})
	}
	for _, v := range verdicts {
		inheritance.Stale = append(inheritance.Stale, domain.StaleVerdict{Backend: v.Backend, InstanceID: v.InstanceID, Beat: v.Beat})
	}
	for _, sink := range sinks {
		inheritance.Progress[sink.Name] = domain.Cursor{Log: sink.Log, Seq: sink.Seq}
	}
	err = l.store.request(ctx, requestTimeout, func(ctx context.Context) (err error) {
		inheritance.Now, err = l.store.engine.clock(ctx)
		return err
	})
	return inheritance, err
}

func (l *leadership) Remember(ctx context.Context, memo ports.Memo) error {
	return l.write(ctx, func(ctx context.Context) error {
		return l.store.writer.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			for _, query := range memoQueries(tx, memo) {
				if _, err := query.Exec(ctx); err != nil {
					return err
				}
			}
			// The fence comes last, so that updates wait for the commit alone.
			if memo.Report == nil {
				return l.fence(ctx, tx, "epoch = epoch")
			}
			if err := l.saveReport(ctx, tx, memo.Report); err != nil {
				return err
			}
			return l.fence(ctx, tx, "report_version = report_version + 1")
		})
	})
}

// saveReport stores the report in Go's own JSON, with no document type between:
// every leader writes a new one, so none has to outlive a release.
func (l *leadership) saveReport(ctx context.Context, tx bun.Tx, report *domain.Report) error {
	document, err := json.Marshal(report)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE rollcall_report SET document = ?", string(document)); err != nil {
		return err
	}
	return l.store.engine.signal(ctx, tx, ports.Signal{})
}

func memoQueries(tx bun.Tx, memo ports.Memo) []*bun.RawQuery {
	var queries []*bun.RawQuery
	add := func(query string, args ...any) { queries = append(queries, tx.NewRaw(query, args...)) }
	upsert := func(rows any, keys string) {
		add("?", tx.NewInsert().Model(rows).On("CONFLICT ("+keys+") DO UPDATE").Returning("NULL"))
	}

	if len(memo.Forget) > 0 {
		add("DELETE FROM rollcall_backends WHERE backend IN (?)", bun.List(memo.Forget))
		add("DELETE FROM rollcall_stale_records WHERE backend IN (?)", bun.List(memo.Forget))
	}
	for _, b := range memo.Backends {
		upsert(&backendRow{
			Backend: b.Backend, Identity: domain.Storable(b.Identity.Name, math.MaxInt), Revision: b.Identity.Revision,
			Failing: b.Failing, HoldUntil: b.HoldUntil, HoldReason: domain.Storable(b.HoldReason, math.MaxInt),
		}, "backend")
	}
	for batch := range slices.Chunk(verdictRows(memo.Stale), verdictBatch) {
		upsert(&batch, "backend, instance_id")
	}
	for batch := range slices.Chunk(verdictRows(memo.Pardoned), verdictBatch) {
		add("?", tx.NewDelete().Model(&batch).WherePK())
	}
	for name, cursor := range memo.Progress {
		upsert(&sinkRow{Name: name, Log: cursor.Log, Seq: cursor.Seq}, "name")
	}
	return queries
}

// verdictRows keeps the last verdict on each record, as an upsert allows no repeats.
func verdictRows(verdicts []domain.StaleVerdict) []verdictRow {
	rows := map[[2]string]verdictRow{}
	for _, v := range verdicts {
		if storable(v.InstanceID) {
			rows[[2]string{v.Backend, v.InstanceID}] = verdictRow{Backend: v.Backend, InstanceID: v.InstanceID, Beat: v.Beat}
		}
	}
	return slices.Collect(maps.Values(rows))
}
