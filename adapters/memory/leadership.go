package memory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

type leadership struct {
	store *Store
	lost  chan struct{}
}

// Lead implements [ports.Database].
func (s *Store) Lead(ctx context.Context) (ports.Leadership, error) {
	return transact(ctx, s, func(db *database) (ports.Leadership, error) {
		if db.leader != nil {
			return nil, ports.ErrNotLeader
		}
		db.leader = &leadership{store: s, lost: make(chan struct{})}
		return db.leader, nil
	})
}

// Depose ends the leadership, whoever holds it, as the loss of its connection would.
func (s *Store) Depose() {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	s.db.depose(s.db.leader)
}

func (db *database) depose(l *leadership) {
	if l != nil && db.leader == l {
		close(l.lost)
		db.leader = nil
	}
}

func (l *leadership) Lost() <-chan struct{} { return l.lost }

func (l *leadership) Resign() {
	l.store.db.mu.Lock()
	defer l.store.db.mu.Unlock()
	l.store.db.depose(l)
}

// fenced runs step only while l leads.
func (l *leadership) fenced(ctx context.Context, step func(*database)) error {
	_, err := transact(ctx, l.store, func(db *database) (struct{}, error) {
		if db.leader != l {
			return struct{}{}, ports.ErrNotLeader
		}
		step(db)
		return struct{}{}, nil
	})
	return err
}

func (l *leadership) Update(ctx context.Context, authorities []string, decide ports.Decide) (commit ports.Commit, err error) {
	err = l.fenced(ctx, func(db *database) { commit = db.update(authorities, decide) })
	return commit, err
}

func (l *leadership) Inherit(ctx context.Context) (state ports.LeaderState, err error) {
	err = l.fenced(ctx, func(db *database) {
		state = ports.LeaderState{
			Now: now(), Progress: maps.Clone(db.progress),
			Backends: slices.Collect(maps.Values(db.backends)), Stale: slices.Collect(maps.Values(db.stale)),
		}
		for _, w := range db.all() {
			if len(w.Probes) > 0 {
				state.Probed = append(state.Probed, w.Authority)
			}
			for _, instance := range w.Instances {
				if instance.Backend != domain.DirectBackend {
					state.Instances = append(state.Instances, instance.Ref())
				}
			}
		}
	})
	return state, err
}

func (l *leadership) Remember(ctx context.Context, memo ports.Memo) error {
	return l.fenced(ctx, func(db *database) {
		for _, backend := range memo.Forget {
			delete(db.backends, backend)
			maps.DeleteFunc(db.stale, func(_ [2]string, v domain.StaleVerdict) bool { return v.Backend == backend })
		}
		for _, memory := range memo.Backends {
			db.backends[memory.Backend] = memory
		}
		for _, v := range memo.Stale {
			db.stale[[2]string{v.Backend, v.InstanceID}] = v
		}
		for _, v := range memo.Pardoned {
			delete(db.stale, [2]string{v.Backend, v.InstanceID})
		}
		maps.Copy(db.progress, memo.Progress)
		if memo.Report != nil {
			db.report = *memo.Report
			db.board.ReportVersion++
			db.signals.send(ports.Signal{})
		}
	})
}

func (l *leadership) Pulse(ctx context.Context, listedAt []time.Time) error {
	return l.fenced(ctx, func(db *database) { db.signals.send(ports.Signal{ListedAt: listedAt}) })
}

func (l *leadership) Drifted(ctx context.Context) (drifted []string, err error) {
	err = l.fenced(ctx, func(db *database) {
		for authority, row := range db.rows {
			if recorded, found := db.recorded[authority]; !found || len(recorded.Diff(row.Row)) > 0 {
				drifted = append(drifted, authority)
			}
		}
		for authority := range db.recorded {
			if _, found := db.rows[authority]; !found {
				drifted = append(drifted, authority)
			}
		}
	})
	slices.Sort(drifted)
	return drifted, err
}

func (l *leadership) Overdue(ctx context.Context, silence time.Duration, at time.Time) (overdue ports.Overdue, err error) {
	err = l.fenced(ctx, func(db *database) {
		for _, w := range db.workers {
			for _, instance := range w.Instances {
				if instance.Backend == domain.DirectBackend && time.Since(instance.LastSeenAt) > silence {
					overdue.Silent = append(overdue.Silent, instance.Ref())
				}
			}
			if w.Cordon != nil && !w.Cordon.ExpiresAt.IsZero() && !at.Before(w.Cordon.ExpiresAt) {
				overdue.ExpiredCordons = append(overdue.ExpiredCordons, w.Authority)
			}
		}
	})
	return overdue, err
}

func (l *leadership) Prune(ctx context.Context, before time.Time) error {
	return l.fenced(ctx, func(db *database) {
		span := db.board.Span
		for len(db.events) > 0 && db.events[0].At.Before(before) {
			db.board.Span.Pruned, db.events = db.events[0].Cursor.Seq, db.events[1:]
		}
		if db.board.Span != span {
			db.signals.send(ports.Signal{})
		}
	})
}

// SkipEvent implements [ports.SinkProgress].
func (s *Store) SkipEvent(ctx context.Context, sink string, event domain.Cursor) error {
	_, err := transact(ctx, s, func(db *database) (none struct{}, _ error) {
		if db.progress[sink] == (domain.Cursor{Log: event.Log, Seq: event.Seq - 1}) {
			db.progress[sink] = event
		}
		return none, nil
	})
	return err
}

// Taken implements [ports.SinkProgress].
func (s *Store) Taken(ctx context.Context, sink string, event domain.Cursor) (bool, error) {
	return transact(ctx, s, func(db *database) (bool, error) {
		return db.progress[sink].Log == event.Log && db.progress[sink].Seq >= event.Seq, nil
	})
}
