package application_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var (
	errRefused  = errors.New("connection refused")
	errDatabase = fmt.Errorf("%w: the database is down", domain.ErrUnavailable)
)

// faultyRegistry breaks the coordinator's side of a registry, and not the workers'.
type faultyRegistry struct {
	ports.Registry
	// partial fails each listing after its first page, and skipped leaves every record out of it.
	deaf, partial, skipped atomic.Bool
	// listingTakes and readTakes pass after the store was read, before the answer arrives.
	listingTakes, readTakes atomic.Int64
	// readWaits passes before a read.
	readWaits atomic.Int64
	// stalledUntil holds probes and reads up, in Unix nanoseconds.
	stalledUntil    atomic.Int64
	listings, reads atomic.Int64
	// denied forbids reading keepalives.
	denied atomic.Bool

	mu sync.Mutex // guards shown
	// shown has each complete listing and each hint that the coordinator was given.
	shown []showing
}

type showing struct {
	at     time.Time
	hinted []string
	// listed has each instance's heartbeat; it is nil for a hint.
	listed map[string]time.Time
}

func (r *faultyRegistry) show(s showing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.at = time.Now().Truncate(time.Microsecond) // as an event's time is
	r.shown = append(r.shown, s)
}

// shownBy tells whether, by the given time, the coordinator had been shown the
// instance, and whether its heartbeat had changed from one listing to the next.
func (r *faultyRegistry) shownBy(instanceID string, by time.Time) (shown, beating bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var previous map[string]time.Time
	for _, s := range r.shown {
		if s.at.After(by) {
			break
		}
		was, wasListed := previous[instanceID]
		now, isListed := s.listed[instanceID]
		shown = shown || isListed || slices.Contains(s.hinted, instanceID)
		beating = beating || wasListed && isListed && !now.Equal(was)
		if s.listed != nil {
			previous = s.listed
		}
	}
	return shown, beating
}

func pause(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (r *faultyRegistry) stall(ctx context.Context) error {
	return pause(ctx, time.Until(time.Unix(0, r.stalledUntil.Load())))
}

func (r *faultyRegistry) List(ctx context.Context, page func(ports.Reading) error) (ports.Order, error) {
	r.listings.Add(1)
	var pages []ports.Reading
	order, err := r.Registry.List(ctx, func(p ports.Reading) error { pages = append(pages, p); return nil })
	if err := errors.Join(err, pause(ctx, time.Duration(r.listingTakes.Load()))); err != nil || r.skipped.Load() {
		return order, err
	}
	for _, p := range pages {
		if err := page(p); err != nil {
			return 0, err
		}
		if r.partial.Load() {
			return 0, errors.New("one shard did not answer")
		}
	}
	listed := map[string]time.Time{}
	for _, p := range pages {
		for _, raw := range p.Sightings {
			listed[raw.InstanceID] = raw.HeartbeatAt
		}
	}
	r.show(showing{listed: listed})
	return order, nil
}

func (r *faultyRegistry) Read(ctx context.Context, ids []string) (ports.Reading, error) {
	r.reads.Add(1)
	if err := errors.Join(r.stall(ctx), pause(ctx, time.Duration(r.readWaits.Load()))); err != nil {
		return ports.Reading{}, err
	}
	reading, err := r.Registry.Read(ctx, ids)
	return reading, errors.Join(err, pause(ctx, time.Duration(r.readTakes.Load())))
}

func (r *faultyRegistry) Keepalives(ctx context.Context, ids []string) (map[string]time.Duration, error) {
	if r.denied.Load() {
		return nil, domain.ErrForbidden
	}
	return r.Registry.(ports.KeepaliveReader).Keepalives(ctx, ids)
}

func (r *faultyRegistry) KeepalivesLeft(ctx context.Context, ids []string) (map[string]time.Duration, error) {
	return r.Keepalives(ctx, ids)
}

func (r *faultyRegistry) Probe(ctx context.Context) (domain.RegistryIdentity, error) {
	if err := r.stall(ctx); err != nil {
		return domain.RegistryIdentity{}, err
	}
	return r.Registry.Probe(ctx)
}

func (r *faultyRegistry) Watch(ctx context.Context, hint func(ports.Hint)) error {
	return r.Registry.Watch(ctx, func(h ports.Hint) {
		if !r.deaf.Load() {
			r.show(showing{hinted: slices.Clone(h.Touched)})
			hint(h)
		}
	})
}

// faultyStore breaks one coordinator's connection to the database.
type faultyStore struct {
	ports.Database
	// down fails everything; loseReplies fails updates after they have committed.
	down, loseReplies, deaf, refuseHeartbeats, refuseLeaders, refuseUpdates atomic.Bool
	// refusals holds, by authority, a func(domain.Outcome) error.
	refusals sync.Map
	// afterOverdue, if set, runs between the check for timeouts and their commit.
	afterOverdue atomic.Pointer[func(ports.Overdue)]
	// updateTakes passes before each update.
	updateTakes atomic.Int64
	// writes counts the calls that would write a row, and loads the workers locked.
	writes, loads atomic.Int64
}

func unless[T any](s *faultyStore, call func() (T, error)) (T, error) {
	if s.down.Load() {
		var none T
		return none, errDatabase
	}
	return call()
}

func (s *faultyStore) write(call func() error) error {
	_, err := unless(s, func() (int64, error) { return s.writes.Add(1), call() })
	return err
}

func (s *faultyStore) Prepare(ctx context.Context) error {
	return s.write(func() error { return s.Database.Prepare(ctx) })
}

func (s *faultyStore) Board(ctx context.Context) (ports.Board, error) {
	return unless(s, func() (ports.Board, error) { return s.Database.Board(ctx) })
}

func (s *faultyStore) Workers(ctx context.Context, q domain.WorkerQuery) (domain.WorkerPage, error) {
	return unless(s, func() (domain.WorkerPage, error) { return s.Database.Workers(ctx, q) })
}

func (s *faultyStore) SaveHeartbeats(ctx context.Context, beats []ports.Heartbeat) error {
	if s.refuseHeartbeats.Load() {
		return errDatabase
	}
	return s.write(func() error { return s.Database.SaveHeartbeats(ctx, beats) })
}

func (s *faultyStore) Listen(ctx context.Context, heard func(ports.Signal)) error {
	return s.Database.Listen(ctx, func(signal ports.Signal) {
		if !s.deaf.Load() {
			heard(signal)
		}
	})
}

func (s *faultyStore) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	return s.update(ctx, s.Database, authorities, decide)
}

func (s *faultyStore) update(ctx context.Context, inner ports.Updater, authorities []string, decide ports.Decide) (ports.Commit, error) {
	s.loads.Add(int64(len(authorities)))
	if err := pause(ctx, time.Duration(s.updateTakes.Load())); err != nil {
		return ports.Commit{}, err
	}
	if s.refuseUpdates.Load() {
		return ports.Commit{}, errDatabase
	}
	refused := map[string]error{}
	var commit ports.Commit
	err := s.write(func() (err error) {
		commit, err = inner.Update(ctx, authorities, func(stored domain.Stored) domain.Outcome {
			outcome := decide(stored)
			if refuse, set := s.refusals.Load(stored.Worker.Authority); set {
				if err := refuse.(func(domain.Outcome) error)(outcome); err != nil {
					refused[stored.Worker.Authority] = err
					return domain.Outcome{}
				}
			}
			return outcome
		})
		return err
	})
	if err == nil && s.loseReplies.Load() {
		return ports.Commit{}, errDatabase
	}
	commit.Refused = refused
	return commit, err
}

func (s *faultyStore) Lead(ctx context.Context) (ports.Leadership, error) {
	if s.refuseLeaders.Load() {
		return nil, errDatabase
	}
	leadership, err := unless(s, func() (ports.Leadership, error) { return s.Database.Lead(ctx) })
	if err != nil {
		return nil, err
	}
	return faultyLeadership{leadership, s}, nil
}

type faultyLeadership struct {
	ports.Leadership
	store *faultyStore
}

func (l faultyLeadership) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	return l.store.update(ctx, l.Leadership, authorities, decide)
}

func (l faultyLeadership) Remember(ctx context.Context, memo ports.Memo) error {
	return l.store.write(func() error { return l.Leadership.Remember(ctx, memo) })
}

func (l faultyLeadership) Overdue(ctx context.Context, silence time.Duration, now time.Time) (ports.Overdue, error) {
	overdue, err := unless(l.store, func() (ports.Overdue, error) { return l.Leadership.Overdue(ctx, silence, now) })
	if after := l.store.afterOverdue.Load(); after != nil {
		(*after)(overdue)
	}
	return overdue, err
}

func (s *faultyStore) DirectHeartbeats(ctx context.Context) ([]ports.Heartbeat, error) {
	if s.down.Load() {
		return nil, errDatabase
	}
	return s.Database.(ports.HeartbeatReader).DirectHeartbeats(ctx)
}

func (s *faultyStore) SkipEvent(ctx context.Context, sink string, event domain.Cursor) error {
	return s.Database.(ports.SinkProgress).SkipEvent(ctx, sink, event)
}

func (s *faultyStore) Taken(ctx context.Context, sink string, event domain.Cursor) (bool, error) {
	return s.Database.(ports.SinkProgress).Taken(ctx, sink, event)
}

func (s *faultyStore) ForceRefresh(ctx context.Context, actor string) (ticket int64, err error) {
	err = s.write(func() (err error) {
		ticket, err = s.Database.(ports.RefreshForcer).ForceRefresh(ctx, actor)
		return err
	})
	return ticket, err
}
