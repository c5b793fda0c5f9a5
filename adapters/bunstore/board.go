package bunstore

import (
	"context"
	"encoding/json"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Board implements [ports.Coordination].
func (s *Store) Board(ctx context.Context) (ports.Board, error) {
	var board ports.Board
	err := s.request(ctx, boardTimeout, func(ctx context.Context) (err error) {
		board, err = readBoard(ctx, s.db)
		return err
	})
	return board, err
}

func readBoard(ctx context.Context, db bun.IConn) (ports.Board, error) {
	var b ports.Board
	err := db.QueryRowContext(ctx, "SELECT name, head, pruned, report_version, refresh_ticket, force_ticket FROM rollcall_log").
		Scan(&b.Span.Head.Log, &b.Span.Head.Seq, &b.Span.Pruned, &b.ReportVersion, &b.RefreshTicket, &b.ForceTicket)
	return b, err
}

// Report implements [ports.Coordination].
func (s *Store) Report(ctx context.Context) (domain.Report, error) {
	var report domain.Report
	err := s.request(ctx, requestTimeout, func(ctx context.Context) error {
		var document []byte
		if err := s.db.QueryRowContext(ctx, "SELECT document FROM rollcall_report").Scan(&document); err != nil {
			return err
		}
		return json.Unmarshal(document, &report)
	})
	return report, err
}

// RequestRefresh implements [ports.Coordination].
func (s *Store) RequestRefresh(ctx context.Context, force bool) (int64, error) {
	var ticket int64
	err := s.request(ctx, requestTimeout, func(ctx context.Context) error {
		return s.writer.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			if err := s.engine.signal(ctx, tx, ports.Signal{}); err != nil {
				return err
			}
			return tx.QueryRowContext(ctx, `UPDATE rollcall_log SET refresh_ticket = refresh_ticket + 1,
				force_ticket = CASE WHEN ? THEN refresh_ticket + 1 ELSE force_ticket END RETURNING refresh_ticket`, force).Scan(&ticket)
		})
	})
	return ticket, err
}

// Listen implements [ports.Coordination].
func (s *Store) Listen(ctx context.Context, heard func(ports.Signal)) error {
	if !s.prepared.Load() {
		return errUnprepared
	}
	err := s.engine.listen(ctx, heard)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.failure(ctx, err)
}
