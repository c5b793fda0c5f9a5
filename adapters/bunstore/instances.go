package bunstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// heartbeatBatch keeps each statement short, since an update may wait for it.
const heartbeatBatch = 1000

// instanceRepository reads and writes rollcall_instances (i).
type instanceRepository struct {
	db bun.IDB
	*dialect
}

func (s *Store) instances(db bun.IDB) instanceRepository { return instanceRepository{db, s.dialect} }

// SaveHeartbeats implements [ports.Database].
func (s *Store) SaveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat) error {
	return s.exec(ctx, func(ctx context.Context) error {
		now, err := s.engine.clock(ctx, s.write)
		if err != nil {
			return err
		}
		return s.instances(s.write).saveHeartbeats(ctx, heartbeats, now)
	})
}

// DirectHeartbeats implements [ports.HeartbeatReader].
func (s *Store) DirectHeartbeats(ctx context.Context) ([]ports.Heartbeat, error) {
	return request(ctx, s, requestTimeout, func(ctx context.Context) ([]ports.Heartbeat, error) {
		var rows []instanceRow
		if err := s.instances(s.lead).selectRefs().Column("heard_at").Where("heard_at IS NOT NULL").Scan(ctx, &rows); err != nil {
			return nil, err
		}
		now, err := s.engine.clock(ctx, s.lead)
		heartbeats := make([]ports.Heartbeat, len(rows))
		for i, row := range rows {
			ref := domain.InstanceRef{Authority: row.Authority, Backend: row.Backend, InstanceID: row.InstanceID}
			heartbeats[i] = ports.Heartbeat{InstanceRef: ref, Age: now.Sub(row.HeardAt.at)}
		}
		return heartbeats, err
	})
}

func (r instanceRepository) saveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat, now time.Time) error {
	newest := make(map[domain.InstanceRef]*instanceRow, len(heartbeats))
	for _, h := range heartbeats {
		at, known := now.Add(-h.Age), newest[h.InstanceRef]
		if (known == nil || at.After(known.SeenAt.at)) && storable(h.Authority) && storable(h.Backend) && storable(h.InstanceID) {
			newest[h.InstanceRef] = &instanceRow{Authority: h.Authority, Backend: h.Backend, InstanceID: h.InstanceID, SeenAt: moment{at}}
		}
	}
	const isBeat = "(i.authority, i.backend, i.instance_id) = (beat.authority, beat.backend, beat.instance_id)"
	// Skipping an instance that is being removed, or saved by another coordinator,
	// keeps a heartbeat out of any deadlock.
	unlocked := r.db.NewSelect().Model((*instanceRow)(nil)).ColumnExpr("1").Where(isBeat)
	for rows := range slices.Chunk(slices.Collect(maps.Values(newest)), heartbeatBatch) {
		_, err := r.db.NewUpdate().Model((*instanceRow)(nil)).With("beat", r.db.NewValues(&rows)).TableExpr("beat").
			Set("seen_at = CASE WHEN i.seen_at > beat.seen_at THEN i.seen_at ELSE beat.seen_at END").
			Set("heard_at = CASE WHEN i.heard_at < beat.seen_at THEN beat.seen_at ELSE i.heard_at END"). // NULL stays NULL
			Where(isBeat).Where("EXISTS (? "+r.skipLocked+")", unlocked).Exec(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r instanceRepository) save(saves []*save) statements {
	return append(
		remove(r.db, gather(saves, func(s *save) []*instanceRow { return s.endedInstances })),
		insert(r.db, gather(saves, func(s *save) []*instanceRow { return s.newInstances }))...)
}

func (r instanceRepository) inRegistries(ctx context.Context) (refs []domain.InstanceRef, err error) {
	err = r.selectRefs().Where("backend <> ?", domain.DirectBackend).Scan(ctx, &refs)
	return refs, err
}

// silentSince returns direct instances, the longest silent first.
func (r instanceRepository) silentSince(ctx context.Context, since time.Time) (refs []domain.InstanceRef, err error) {
	err = r.selectRefs().Where("heard_at < ?", since).Order("heard_at").Scan(ctx, &refs)
	return refs, err
}

func (r instanceRepository) selectRefs() *bun.SelectQuery {
	return r.db.NewSelect().Model((*instanceRow)(nil)).ColumnExpr("?PKs")
}
