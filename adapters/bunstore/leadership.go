package bunstore

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// pruneBatch keeps each deletion short, since SQLite has one writer at a time.
const pruneBatch = 2000

// leadership holds the leader's lock. The lock only elects: what keeps a deposed
// leader from writing is the epoch in rollcall_log, which its successor raises.
type leadership struct {
	store  *Store
	epoch  int64
	lost   chan struct{}
	resign context.CancelFunc
}

// Lead implements [ports.Database].
func (s *Store) Lead(ctx context.Context) (ports.Leadership, error) {
	l := &leadership{store: s, lost: make(chan struct{})}
	var hold func(context.Context)
	err := s.request(ctx, requestTimeout, func(ctx context.Context) (err error) {
		l.epoch, hold, err = s.engine.lead(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	term, resign := context.WithCancel(s.leading)
	l.resign = resign
	s.leaders.Go(func() {
		defer close(l.lost)
		defer resign()
		hold(term)
	})
	return l, nil
}

func (l *leadership) Lost() <-chan struct{} { return l.lost }

func (l *leadership) Resign() {
	l.resign()
	<-l.lost
}

// write runs do unless the leadership is known to have ended.
func (l *leadership) write(ctx context.Context, do func(context.Context) error) error {
	if l.ended() {
		return ports.ErrNotLeader
	}
	return l.store.request(ctx, requestTimeout, do)
}

func (l *leadership) ended() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

// fence makes an assignment to the log's row, and so locks it, if we still lead.
func (l *leadership) fence(ctx context.Context, tx bun.Tx, assignment string, args ...any) error {
	result, err := tx.NewUpdate().TableExpr("rollcall_log").Set(assignment, args...).Where("epoch = ?", l.epoch).Exec(ctx)
	if err != nil {
		return err
	}
	count, err := result.RowsAffected()
	if err == nil && count == 0 {
		return ports.ErrNotLeader
	}
	return err
}

// confirm fails if we no longer lead, and locks nothing.
func (l *leadership) confirm(ctx context.Context) error {
	var epoch int64
	if err := l.store.db.QueryRowContext(ctx, "SELECT epoch FROM rollcall_log").Scan(&epoch); err != nil {
		return err
	}
	if epoch != l.epoch {
		return ports.ErrNotLeader
	}
	return nil
}

func (l *leadership) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	if l.ended() {
		return ports.Commit{}, ports.ErrNotLeader
	}
	return l.store.update(ctx, l.epoch, authorities, decide)
}

func (l *leadership) Pulse(ctx context.Context, listedAt []time.Time) error {
	return l.write(ctx, func(ctx context.Context) error {
		if err := l.confirm(ctx); err != nil {
			return err
		}
		return l.store.engine.signal(ctx, l.store.db, ports.Signal{ListedAt: listedAt})
	})
}

func (l *leadership) Drifted(ctx context.Context) ([]string, error) {
	s := l.store
	var authorities []string
	err := s.request(ctx, requestTimeout, func(ctx context.Context) error {
		return s.db.NewRaw(`SELECT coalesce(w.authority, r.authority) FROM workers w
			LEFT JOIN (SELECT worker, `+filtersImprintSQL+` AS imprint FROM worker_app_filters GROUP BY worker) f ON f.worker = w.id
			FULL JOIN rollcall_workers r ON r.authority = w.authority
			WHERE r.imprint IS NULL
				OR r.imprint <> CASE WHEN w.id IS NULL THEN '' ELSE `+rowImprintSQL+` || coalesce(f.imprint, '') END`,
		).Scan(ctx, &authorities)
	})
	return authorities, err
}

func (l *leadership) Overdue(ctx context.Context, silence time.Duration, now time.Time) (ports.Overdue, error) {
	s := l.store
	var clock time.Time
	err := s.request(ctx, requestTimeout, func(ctx context.Context) (err error) {
		clock, err = s.engine.clock(ctx)
		return err
	})
	if err != nil {
		return ports.Overdue{}, err
	}
	var overdue ports.Overdue
	err = s.snapshot(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		if err := s.preferIndexes(ctx, tx); err != nil {
			return err
		}
		if overdue.Silent, err = readInstances(ctx, tx, "heard_at < ? ORDER BY heard_at", clock.Add(-silence)); err != nil {
			return err
		}
		return tx.NewRaw("SELECT authority FROM rollcall_workers WHERE cordon_expires_at <= ? ORDER BY cordon_expires_at", now).
			Scan(ctx, &overdue.ExpiredCordons)
	})
	return overdue, err
}

func readInstances(ctx context.Context, tx bun.Tx, condition string, args ...any) ([]domain.InstanceRef, error) {
	rows, err := tx.QueryContext(ctx, "SELECT authority, backend, instance_id FROM rollcall_instances WHERE "+condition, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var refs []domain.InstanceRef
	for rows.Next() {
		var ref domain.InstanceRef
		if err := rows.Scan(&ref.Authority, &ref.Backend, &ref.InstanceID); err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	return refs, rows.Err()
}

// Prune moves the mark below which readers see no event, and then deletes what
// lies below it without the log's lock.
func (l *leadership) Prune(ctx context.Context, before time.Time) error {
	s := l.store
	var oldest, pruned, mark int64
	err := s.snapshot(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := s.preferIndexes(ctx, tx); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `SELECT coalesce((SELECT min(seq) FROM rollcall_events), head + 1), pruned,
			coalesce((SELECT seq - 1 FROM rollcall_events WHERE seq > pruned AND at >= ? ORDER BY seq LIMIT 1), head)
			FROM rollcall_log`, bound(before)).Scan(&oldest, &pruned, &mark)
	})
	if err != nil {
		return err
	}
	err = l.write(ctx, func(ctx context.Context) error {
		if mark == pruned {
			return l.confirm(ctx)
		}
		return s.writer.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			if err := s.engine.signal(ctx, tx, ports.Signal{}); err != nil {
				return err
			}
			return l.fence(ctx, tx, "pruned = CASE WHEN pruned < ?0 THEN ?0 ELSE pruned END", mark)
		})
	})
	for ; err == nil && oldest <= mark; oldest += pruneBatch {
		err = l.write(ctx, func(ctx context.Context) error {
			_, err := s.writer.ExecContext(ctx, "DELETE FROM rollcall_events WHERE seq BETWEEN ? AND ?", oldest, min(oldest+pruneBatch-1, mark))
			return err
		})
	}
	return err
}
