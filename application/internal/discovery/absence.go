package discovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// maxHolds ends an instance's hold even in a store that is disturbed again and again.
	maxHolds = 4
	// maxRead keeps one read well within an adapter's deadline.
	maxRead = 2000
	// deadlineTick gathers deadlines that lie close together into one read.
	deadlineTick = 20 * time.Millisecond
)

// rereadLoop reads the records that a hint has touched or whose time has come.
func (t *Tracker) rereadLoop(ctx context.Context) {
	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: time.Second}
	for ctx.Err() == nil {
		ids, goodbyes, wait := t.takeDue()
		err := t.settle(ctx, ids, false)
		if len(goodbyes) > 0 {
			t.Goodbye(goodbyes)
		}
		switch {
		case err != nil: // the probes and listings report why a store fails
			t.touch(ids)
			pace.Sleep(ctx, retry.Next())
		case len(ids) > 0:
			retry.Reset()
		default:
			pace.Wait(ctx, wait, t.reread)
		}
	}
}

func (t *Tracker) touch(ids []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		if len(t.touched) < t.MaxRecords {
			t.touched[id] = struct{}{}
		}
	}
	t.reread.Raise()
}

// takeDue returns what to read now, the goodbyes that are to follow, and how
// long to wait if there is nothing.
func (t *Tracker) takeDue() (ids []string, goodbyes []domain.Goodbye, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for e := t.schedule.takeDue(now); e != nil; e = t.schedule.takeDue(now) {
		t.touched[e.id] = struct{}{}
	}
	if len(t.touched) > 0 {
		for id := range t.touched {
			if t.graves[id].order != afterEveryReading {
				ids = append(ids, id)
			}
		}
		t.touched = map[string]struct{}{}
	}
	goodbyes, t.postponed, t.rereading = t.postponed, nil, len(ids) > 0
	if len(t.schedule) == 0 {
		return ids, goodbyes, time.Hour
	}
	return ids, goodbyes, max(t.schedule[0].dueAt.Sub(now), deadlineTick)
}

// settle reads records and acts on what it finds. The store is probed after the
// read that found them missing, so whatever lost them shows in the probe.
func (t *Tracker) settle(ctx context.Context, ids []string, force bool) error {
	var suspects []suspect
	for chunk := range slices.Chunk(ids, maxRead) {
		askedAt := time.Now()
		reading, err := t.backend.registry.Read(ctx, chunk)
		if err != nil {
			return fmt.Errorf("read records: %w", err)
		}
		t.accept(t.sift(reading))
		suspects = append(suspects, t.suspects(chunk, reading, askedAt)...)
	}
	if len(suspects) == 0 && !force {
		return nil
	}
	doubt := t.backend.probe(ctx)
	if doubt.failure != nil {
		return doubt.failure
	}
	if force {
		t.backend.endHold()
		doubt.holdUntil = time.Time{}
	}
	t.Queue.Together(func() { t.judge(suspects, doubt.holdUntil) })
	return nil
}

// suspect is an instance whose record was absent, or silent for too long.
type suspect struct {
	entry  *entry
	order  ports.Order
	reason domain.Reason
}

func (t *Tracker) suspects(asked []string, reading ports.Reading, askedAt time.Time) []suspect {
	found := make(map[string]bool, len(reading.Sightings))
	for _, s := range reading.Sightings {
		found[s.InstanceID] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var suspects []suspect
	for _, id := range asked {
		e := t.entries[id]
		switch {
		case e != nil && reading.Order < e.order:
			if e.place == 0 && !e.dueAt.IsZero() { // overtaken, and nobody has rescheduled it
				t.scheduleLocked(e, e.dueAt)
			}
		case e == nil || e.authority == "":
			if !found[id] {
				t.buryLocked(id, reading.Order)
			}
		case !found[id]:
			e.order, e.missing = reading.Order, true
			suspects = append(suspects, suspect{e, reading.Order, domain.Missing})
		case e.aged && (e.missing || !askedAt.Before(e.dueAt)):
			e.missing = true
			suspects = append(suspects, suspect{e, reading.Order, domain.HeartbeatExpired})
		}
	}
	return suspects
}

// judge holds each suspect until holdUntil, or ends its instance.
func (t *Tracker) judge(suspects []suspect, holdUntil time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	inDoubt := now.Before(holdUntil)
	for _, s := range suspects {
		e := s.entry
		switch {
		case t.entries[e.id] != e || !e.missing || e.authority == "":
			// Newer news came during the probe.
		case inDoubt && e.holds > 0 && now.Before(e.dueAt):
			// Its hold runs on.
		case inDoubt && e.holds < maxHolds:
			if e.holds++; e.holds == 1 {
				t.held++
				t.Changed()
			}
			t.scheduleLocked(e, holdUntil)
		case s.reason == domain.HeartbeatExpired:
			t.condemnLocked(e)
		default:
			t.Queue.Ended(t.ref(e), domain.Missing)
			t.buryLocked(e.id, s.order)
		}
	}
}

// releaseLocked ends an entry's being missing, and with it any hold.
func (t *Tracker) releaseLocked(e *entry) {
	if e.holds > 0 {
		t.held--
		t.Changed()
	}
	e.missing, e.holds = false, 0
}
