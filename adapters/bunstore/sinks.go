package bunstore

import (
	"context"

	"github.com/appproxy-discovery/rollcall/domain"
)

// SkipEvent implements [ports.SinkProgress].
func (s *Store) SkipEvent(ctx context.Context, sink string, event domain.Cursor) error {
	return s.exec(ctx, func(ctx context.Context) error {
		_, err := s.write.NewUpdate().Model(&sinkRow{Name: sink, Log: event.Log, Seq: event.Seq}).WherePK().
			Where("log = ? AND seq = ?", event.Log, event.Seq-1).Exec(ctx)
		return err
	})
}

// Taken implements [ports.SinkProgress].
func (s *Store) Taken(ctx context.Context, sink string, event domain.Cursor) (bool, error) {
	return request(ctx, s, promptTimeout, s.lead.NewSelect().Model(&sinkRow{Name: sink}).WherePK().
		Where("log = ? AND seq >= ?", event.Log, event.Seq).Exists)
}
