package bunstore

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func readLog(ctx context.Context, db bun.IDB) (log logRow, err error) {
	err = db.NewSelect().Model(&log).Scan(ctx)
	return log, err
}

// updateLog makes an assignment to the log's row, and so locks it.
func updateLog(db bun.IDB, assignment string, args ...any) *bun.UpdateQuery {
	return db.NewUpdate().Model((*logRow)(nil)).Set(assignment, args...).Where("true")
}

func (l *logRow) span() domain.LogSpan {
	return domain.LogSpan{Head: domain.Cursor{Log: l.Name, Seq: l.Head}, Pruned: l.Pruned}
}

// Report implements [ports.Coordination].
func (s *Store) Report(ctx context.Context) (domain.Report, error) {
	return request(ctx, s, requestTimeout, s.readReport)
}

func (s *Store) readReport(ctx context.Context) (report domain.Report, err error) {
	var row reportRow
	if err = s.lead.NewSelect().Model(&row).Scan(ctx); err == nil {
		err = json.Unmarshal([]byte(row.Document), &report)
	}
	return report, err
}

// RequestRefresh implements [ports.Coordination].
func (s *Store) RequestRefresh(ctx context.Context, force bool) (ticket int64, err error) {
	return s.requestRefresh(ctx, force, "")
}

// ForceRefresh implements [ports.RefreshForcer].
func (s *Store) ForceRefresh(ctx context.Context, actor string) (ticket int64, err error) {
	return s.requestRefresh(ctx, true, actor)
}

func (s *Store) requestRefresh(ctx context.Context, force bool, actor string) (ticket int64, err error) {
	err = s.exec(ctx, func(ctx context.Context) error {
		return s.write.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			q := updateLog(tx, "refresh_ticket = refresh_ticket + 1").Returning("refresh_ticket")
			if force {
				q.Set("force_ticket = refresh_ticket + 1, forced_by = ?", actor)
			}
			if err := q.Scan(ctx, &ticket); err != nil {
				return err
			}
			_, err := s.engine.notify(tx, ports.Signal{}).Exec(ctx)
			return err
		})
	})
	return ticket, err
}

// Listen implements [ports.Coordination].
func (s *Store) Listen(ctx context.Context, heard func(ports.Signal)) error {
	if !s.prepared.Load() {
		return errUnprepared
	}
	listening := false
	err := s.engine.listen(ctx, func(signal ports.Signal) { listening = true; heard(signal) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if listening && errors.Is(err, context.DeadlineExceeded) {
		defer s.underWay.abandon() // after failure has dropped the idle connections, which a retry would take
	}
	return s.failure(ctx, err)
}
