package bunstore

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/uptrace/bun"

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
	// undrifted is the [dialect.rowVersions] of the latest comparison that found no drift.
	undrifted atomic.Pointer[string]
}

// Lead implements [ports.Database].
func (s *Store) Lead(ctx context.Context) (ports.Leadership, error) {
	l := &leadership{store: s, lost: make(chan struct{})}
	var hold func(context.Context)
	err := s.exec(ctx, func(ctx context.Context) (err error) {
		l.epoch, hold, err = s.engine.elect(ctx)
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

func (l *leadership) ended() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

// write runs do unless the leadership is known to have ended.
func (l *leadership) write(ctx context.Context, do func(context.Context) error) error {
	if l.ended() {
		return ports.ErrNotLeader
	}
	return l.store.exec(ctx, do)
}

// fenced commits writes together with an assignment to the log's row, if we still
// lead. The assignment comes last, so that updates wait for the commit alone.
func (l *leadership) fenced(ctx context.Context, writes statements, assignment string, args ...any) error {
	return l.write(ctx, func(ctx context.Context) error {
		return l.store.leadWrite.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			for _, write := range writes {
				if _, err := tx.NewRaw("?", write).Exec(ctx); err != nil {
					return err
				}
			}
			err := updateLog(tx, assignment, args...).Where("epoch = ?", l.epoch).Returning("epoch").Scan(ctx, new(int64))
			if errors.Is(err, sql.ErrNoRows) {
				return ports.ErrNotLeader
			}
			return err
		})
	})
}

// confirm fails if we no longer lead, and locks nothing.
func (l *leadership) confirm(ctx context.Context) error {
	log, err := readLog(ctx, l.store.lead)
	if err == nil && log.Epoch != l.epoch {
		return ports.ErrNotLeader
	}
	return err
}

func (l *leadership) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	if l.ended() {
		return ports.Commit{}, ports.ErrNotLeader
	}
	return update{Store: l.store, pool: l.store.leadWrite, epoch: l.epoch, authorities: authorities, decide: decide}.run(ctx)
}

func (l *leadership) Inherit(ctx context.Context) (ports.LeaderState, error) {
	s := l.store
	return snapshot(ctx, s, s.lead, func(ctx context.Context, tx bun.Tx) (ports.LeaderState, error) {
		state, err := leaderStateRepository{tx}.load(ctx)
		if err == nil {
			state.Instances, err = s.instances(tx).inRegistries(ctx)
		}
		if err == nil {
			state.Probed, err = s.workers(tx).probed(ctx)
		}
		if err == nil {
			state.Now, err = s.engine.clock(ctx, tx)
		}
		return state, err
	})
}

func (l *leadership) Remember(ctx context.Context, memo ports.Memo) error {
	s := l.store
	writes, err := leaderStateRepository{s.leadWrite}.save(memo)
	if err != nil {
		return err
	}
	if memo.Report == nil {
		return l.fenced(ctx, writes, "epoch = epoch")
	}
	return l.fenced(ctx, append(writes, s.engine.notify(s.leadWrite, ports.Signal{})), "report_version = report_version + 1")
}

func (l *leadership) Pulse(ctx context.Context, listedAt []time.Time) error {
	return l.write(ctx, func(ctx context.Context) error {
		if err := l.confirm(ctx); err != nil {
			return err
		}
		_, err := l.store.engine.notify(l.store.lead, ports.Signal{ListedAt: listedAt}).Exec(ctx)
		return err
	})
}

// Drifted compares the rows only if one has been written since they last agreed.
func (l *leadership) Drifted(ctx context.Context) ([]string, error) {
	return snapshot(ctx, l.store, l.store.lead, func(ctx context.Context, tx bun.Tx) ([]string, error) {
		var versions string
		if err := tx.NewRaw(l.store.rowVersions).Scan(ctx, &versions); err != nil {
			return nil, err
		}
		if agreed := l.undrifted.Load(); agreed != nil && *agreed == versions {
			return nil, nil
		}
		drifted, err := l.store.workers(tx).drifted(ctx)
		if err == nil && len(drifted) == 0 {
			l.undrifted.Store(&versions)
		}
		return drifted, err
	})
}

func (l *leadership) Overdue(ctx context.Context, silence time.Duration, now time.Time) (ports.Overdue, error) {
	s := l.store
	return snapshot(ctx, s, s.lead, func(ctx context.Context, tx bun.Tx) (overdue ports.Overdue, err error) {
		clock, err := s.engine.clock(ctx, tx)
		if err == nil {
			err = s.preferIndexes(ctx, tx)
		}
		if err == nil {
			overdue.Silent, err = s.instances(tx).silentSince(ctx, clock.Add(-silence))
		}
		if err == nil { // silence means nothing while a heartbeat's look-up would fail
			_, err = s.workers(tx).byID(ctx, []uuid.UUID{uuid.Nil})
		}
		if err == nil {
			overdue.ExpiredCordons, err = s.workers(tx).cordonsExpiredBy(ctx, now)
		}
		return overdue, err
	})
}

// Prune moves the mark below which readers see no event, and then deletes what
// lies below it without the log's lock.
func (l *leadership) Prune(ctx context.Context, before time.Time) error {
	s := l.store
	e, err := snapshot(ctx, s, s.lead, func(ctx context.Context, tx bun.Tx) (expiry, error) {
		if err := s.preferIndexes(ctx, tx); err != nil {
			return expiry{}, err
		}
		return s.events(tx).expiry(ctx, before)
	})
	switch {
	case err != nil:
	case e.Mark == e.Pruned:
		err = l.write(ctx, l.confirm)
	default:
		err = l.fenced(ctx, statements{s.engine.notify(s.leadWrite, ports.Signal{})}, "pruned = CASE WHEN pruned < ?0 THEN ?0 ELSE pruned END", e.Mark)
	}
	for first := e.Oldest; err == nil && first <= e.Mark; first += pruneBatch {
		err = l.write(ctx, func(ctx context.Context) error {
			return s.events(s.leadWrite).delete(ctx, first, min(first+pruneBatch-1, e.Mark))
		})
	}
	return err
}

// raiseEpoch fences every earlier leader.
func raiseEpoch(ctx context.Context, db bun.IDB) (epoch int64, err error) {
	err = updateLog(db, "epoch = epoch + 1").Returning("epoch").Scan(ctx, &epoch)
	return epoch, err
}
