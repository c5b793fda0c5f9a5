package bunstore

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// leaderStateRepository reads and writes what one leader leaves the next.
type leaderStateRepository struct{ db bun.IDB }

func (r leaderStateRepository) load(ctx context.Context) (state ports.LeaderState, err error) {
	backends, sinks := []backendRow{}, []sinkRow{}
	if err := cmp.Or(r.db.NewSelect().Model(&backends).Scan(ctx), r.db.NewSelect().Model(&sinks).Scan(ctx)); err != nil {
		return state, err
	}
	for _, b := range backends {
		state.Backends = append(state.Backends, domain.BackendMemory{
			Backend: b.Backend, Identity: domain.RegistryIdentity{Name: b.Identity, Revision: b.Revision},
			Failing: b.Failing, HoldUntil: b.HoldUntil.UTC(), HoldReason: b.HoldReason,
		})
	}
	state.Progress = map[string]domain.Cursor{}
	for _, sink := range sinks {
		state.Progress[sink.Name] = domain.Cursor{Log: sink.Log, Seq: sink.Seq}
	}
	err = r.db.NewSelect().Model((*staleRow)(nil)).Scan(ctx, &state.Stale)
	return state, err
}

func (r leaderStateRepository) save(memo ports.Memo) (writes statements, err error) {
	if len(memo.Forget) > 0 {
		for _, model := range []any{(*backendRow)(nil), (*staleRow)(nil)} {
			writes = append(writes, r.db.NewDelete().Model(model).Where("backend IN (?)", bun.List(memo.Forget)))
		}
	}
	for _, b := range memo.Backends {
		writes = append(writes, upsert(r.db, &backendRow{
			Backend: b.Backend, Identity: domain.Storable(b.Identity.Name, math.MaxInt), Revision: b.Identity.Revision,
			Failing: b.Failing, HoldUntil: b.HoldUntil, HoldReason: domain.Storable(b.HoldReason, math.MaxInt),
		}))
	}
	if rows := staleRows(memo.Stale); len(rows) > 0 {
		writes = append(writes, upsert(r.db, &rows))
	}
	for name, cursor := range memo.Progress {
		writes = append(writes, upsert(r.db, &sinkRow{Name: name, Log: cursor.Log, Seq: cursor.Seq}))
	}
	if memo.Report != nil {
		document, err := json.Marshal(memo.Report)
		if err != nil {
			return nil, err
		}
		writes = append(writes, r.db.NewUpdate().Model(&reportRow{Document: string(document)}).Where("true"))
	}
	return append(writes, remove(r.db, staleRows(memo.Pardoned))...), nil
}

func upsert(db bun.IDB, model any) *bun.InsertQuery {
	return db.NewInsert().Model(model).On("CONFLICT (?PKs) DO UPDATE").Returning("NULL")
}

// staleRows keeps the last mark of each record, as an upsert allows no repeats.
func staleRows(marks []domain.StaleVerdict) []*staleRow {
	rows := map[[2]string]*staleRow{}
	for _, m := range marks {
		if storable(m.InstanceID) {
			rows[[2]string{m.Backend, m.InstanceID}] = &staleRow{Backend: m.Backend, InstanceID: m.InstanceID, Beat: m.Beat}
		}
	}
	return slices.Collect(maps.Values(rows))
}
