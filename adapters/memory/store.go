package memory

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Store is one coordinator's handle on a database: a [ports.Database].
type Store struct {
	db       *database
	prepared atomic.Bool
}

type database struct {
	signals listeners[ports.Signal]

	mu      sync.Mutex // guards the rest
	workers map[string]domain.Worker
	// rows is the workers table; recorded is what updates last found or left there.
	rows     map[string]Row
	recorded map[string]Row
	events   []domain.Event
	board    ports.Board
	report   domain.Report
	leader   *leadership
	backends map[string]domain.BackendMemory
	stale    map[[2]string]domain.StaleVerdict
	progress map[string]domain.Cursor
}

// Row is a row of the workers table, with its filters.
type Row struct {
	domain.Row
	ID                   uuid.UUID
	OccupiedSlots        int
	OtherFilters         []domain.AppFilter
	CreatedAt, UpdatedAt time.Time
}

// NewStore returns a handle on a new, empty database.
func NewStore() *Store {
	return &Store{db: &database{
		workers: map[string]domain.Worker{}, rows: map[string]Row{}, recorded: map[string]Row{},
		board:    ports.Board{Span: domain.LogSpan{Head: domain.Cursor{Log: rand.Text()[:12]}}},
		backends: map[string]domain.BackendMemory{}, stale: map[[2]string]domain.StaleVerdict{},
		progress: map[string]domain.Cursor{},
	}}
}

// Peer returns another coordinator's handle on the same database.
func (s *Store) Peer() *Store { return &Store{db: s.db} }

// Row returns a row as somebody who reads the workers table would find it.
func (s *Store) Row(authority string) (Row, bool) {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	row, found := s.db.rows[authority]
	return row, found
}

// SetRow writes a row as somebody else would; nil deletes it.
func (s *Store) SetRow(authority string, row *Row) {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	if row == nil {
		delete(s.db.rows, authority)
	} else {
		s.db.rows[authority] = *row
	}
}

// Prepare implements [ports.Database].
func (s *Store) Prepare(context.Context) error {
	s.prepared.Store(true)
	return nil
}

// transact runs step on the database, alone.
func transact[T any](ctx context.Context, s *Store, step func(*database) (T, error)) (T, error) {
	var none T
	if !s.prepared.Load() {
		return none, fmt.Errorf("%w: the database is not prepared", domain.ErrUnavailable)
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	return step(s.db)
}

func (db *database) stored(authority string) domain.Stored {
	stored := domain.Stored{Worker: db.workers[authority], DirectSilence: map[string]time.Duration{}}
	w := &stored.Worker
	w.Authority = authority
	for _, instance := range w.Instances {
		if instance.Backend == domain.DirectBackend {
			stored.DirectSilence[instance.InstanceID] = time.Since(instance.LastSeenAt)
		}
	}
	if row, found := db.rows[authority]; found {
		stored.Row = &row.Row
		w.ID, w.CreatedAt, w.UpdatedAt = row.ID, row.CreatedAt, row.UpdatedAt
		w.OccupiedSlots, w.OtherFilters = row.OccupiedSlots, row.OtherFilters
	}
	return stored
}

// Update implements [ports.Database].
func (s *Store) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	return transact(ctx, s, func(db *database) (ports.Commit, error) { return db.update(authorities, decide), nil })
}

func (db *database) update(authorities []string, decide ports.Decide) (commit ports.Commit) {
	done := map[string]bool{}
	for _, authority := range authorities {
		if done[authority] {
			continue
		}
		done[authority] = true
		before := db.stored(authority)
		outcome := decide(before)
		switch {
		case outcome.Save || outcome.WriteRow || len(outcome.Events) > 0:
			db.save(before, outcome)
		case before.Row != nil && outcome.Row != nil:
			db.recorded[authority] = db.rows[authority]
		case before.Row == nil && outcome.Worker.Mirrored:
			delete(db.recorded, authority)
		}
		for _, event := range outcome.Events {
			db.board.Span.Head.Seq++
			event.Cursor = db.board.Span.Head
			db.events = append(db.events, event)
			commit.Changes = append(commit.Changes, domain.Change{Event: event, Worker: &outcome.Worker})
		}
	}
	if len(commit.Changes) > 0 {
		db.signals.send(ports.Signal{})
	}
	return commit
}

func (db *database) save(before domain.Stored, outcome domain.Outcome) {
	w := outcome.Worker
	w.Instances = slices.Clone(w.Instances)
	for i, instance := range w.Instances {
		known := slices.ContainsFunc(before.Worker.Instances, func(old domain.Instance) bool { return old.Ref() == instance.Ref() })
		if instance.Backend == domain.DirectBackend && !known {
			w.Instances[i].LastSeenAt = now()
		}
	}
	db.workers[w.Authority] = w

	row, exists := db.rows[w.Authority]
	if outcome.WriteRow {
		if !exists {
			row, exists = Row{ID: w.ID, CreatedAt: w.CreatedAt}, true
		}
		row.Row, row.UpdatedAt = *outcome.Row, w.UpdatedAt
		db.rows[w.Authority] = row
	}
	if exists {
		db.recorded[w.Authority] = row
	} else {
		delete(db.recorded, w.Authority)
	}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// SaveHeartbeats implements [ports.Database].
func (s *Store) SaveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat) error {
	_, err := transact(ctx, s, func(db *database) (struct{}, error) {
		for _, beat := range heartbeats {
			w, at := db.workers[beat.Authority], now().Add(-beat.Age).Truncate(time.Microsecond)
			i := slices.IndexFunc(w.Instances, func(i domain.Instance) bool { return i.Ref() == beat.InstanceRef })
			if i < 0 || !at.After(w.Instances[i].LastSeenAt) {
				continue
			}
			w.Instances = slices.Clone(w.Instances)
			w.Instances[i].LastSeenAt = at
			if at.After(w.LastSeenAt) {
				w.LastSeenAt = at
			}
			db.workers[beat.Authority] = w
		}
		return struct{}{}, nil
	})
	return err
}

// DirectHeartbeats implements [ports.HeartbeatReader].
func (s *Store) DirectHeartbeats(ctx context.Context) ([]ports.Heartbeat, error) {
	return transact(ctx, s, func(db *database) (heartbeats []ports.Heartbeat, _ error) {
		for _, w := range db.workers {
			for _, instance := range w.Instances {
				if instance.Backend == domain.DirectBackend {
					heartbeats = append(heartbeats, ports.Heartbeat{InstanceRef: instance.Ref(), Age: time.Since(instance.LastSeenAt)})
				}
			}
		}
		return heartbeats, nil
	})
}

// Board implements [ports.Database].
func (s *Store) Board(ctx context.Context) (ports.Board, error) {
	return transact(ctx, s, func(db *database) (ports.Board, error) { return db.board, nil })
}

// Report implements [ports.Database].
func (s *Store) Report(ctx context.Context) (domain.Report, error) {
	return transact(ctx, s, func(db *database) (domain.Report, error) { return db.report, nil })
}

// RequestRefresh implements [ports.Database].
func (s *Store) RequestRefresh(ctx context.Context, force bool) (int64, error) {
	return s.requestRefresh(ctx, force, "")
}

// ForceRefresh implements [ports.RefreshForcer].
func (s *Store) ForceRefresh(ctx context.Context, actor string) (int64, error) {
	return s.requestRefresh(ctx, true, actor)
}

func (s *Store) requestRefresh(ctx context.Context, force bool, actor string) (int64, error) {
	return transact(ctx, s, func(db *database) (int64, error) {
		if db.board.RefreshTicket++; force {
			db.board.ForceTicket, db.board.ForcedBy = db.board.RefreshTicket, actor
		}
		db.signals.send(ports.Signal{})
		return db.board.RefreshTicket, nil
	})
}

// Listen implements [ports.Database].
func (s *Store) Listen(ctx context.Context, heard func(ports.Signal)) error {
	if _, err := s.Board(ctx); err != nil {
		return err
	}
	pass := func(signal ports.Signal) error { heard(signal); return nil }
	return s.db.signals.listen(ctx, func() error { return pass(ports.Signal{}) }, pass)
}
