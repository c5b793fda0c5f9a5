package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// maxBatch keeps a transaction short enough not to starve direct registration.
	maxBatch = 5000
	// A refused worker is tried again soon, since Backend.AI locks a row just as its
	// worker stops. Later tries are rare, so that a row that stays locked takes little
	// of the others' time.
	firstRetryOfParked, lastRetryOfParked = 25 * time.Millisecond, 2 * time.Second
)

// Run commits until ctx ends or the leadership does. A failed commit is
// repeated, which is safe because evidence is idempotent.
func (q *Queue) Run(ctx context.Context) error {
	retry := pace.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	outage := pace.Outage{Log: q.writer.Log, Task: "save changes to workers"}
	retryParked := pace.Backoff{Min: firstRetryOfParked, Max: lastRetryOfParked}
	var unpark <-chan time.Time
	for {
		if !q.hasParked() {
			retryParked.Reset()
		} else if unpark == nil {
			unpark = time.After(retryParked.Next())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-unpark:
			unpark = nil
			q.unpark()
			continue
		case <-q.work:
		}
		err := q.commitNext(ctx)
		if errors.Is(err, ports.ErrNotLeader) {
			return err
		}
		outage.Note(ctx, err)
		if err == nil {
			retry.Reset()
		} else {
			pace.Sleep(ctx, retry.Next())
		}
	}
}

func (q *Queue) hasParked() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.parked) > 0
}

func (q *Queue) unpark() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for authority := range q.parked {
		q.joinLocked(q.entryLocked(authority))
		q.work.Raise()
	}
}

func (q *Queue) commitNext(ctx context.Context) error {
	unsaved, batch := q.take()
	var commit ports.Commit
	var err error
	if !unsaved.empty() {
		err = q.leadership.Remember(ctx, unsaved.memo())
	} else if len(batch) == 0 {
		return nil
	}
	if err == nil && len(batch) > 0 {
		authorities := make([]string, len(batch))
		intents := make(map[string]domain.Intent, len(batch))
		for i, e := range batch {
			authorities[i] = e.authority
			if len(e.facts) > 0 {
				intent := intentOf(e.authority, e.facts)
				if a := q.attribution.Load(); a != nil && a.report.IsHeld(e.authority) {
					intent.Actor = a.actor
				}
				intents[e.authority] = intent
			}
		}
		commit, err = q.writer.Apply(ctx, q.leadership, authorities, intents)
	}
	if err == nil {
		tellListeners(batch, commit.Refused)
	}
	if q.finish(unsaved, batch, commit, err) {
		q.changed()
	}
	q.settled.Ring()
	return err
}

// take removes the front of the line. Evidence that comes meanwhile starts new entries.
func (q *Queue) take() (unsaved leaderState, batch []*entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.paused > 0 {
		return leaderState{}, nil
	}
	if !q.state.empty() {
		unsaved, q.state = q.state, newLeaderState()
	}
	size := min(len(q.line), maxBatch)
	batch, q.line = slices.Clone(q.line[:size]), slices.Delete(q.line, 0, size)
	q.committing = batch
	for _, e := range batch {
		delete(q.waiting, e.authority)
	}
	if size > maxBatch/10 && len(q.waiting) == 0 { // a map never gives its room back
		q.waiting, q.line = map[string]*entry{}, nil
	}
	return unsaved, batch
}

func tellListeners(batch []*entry, refused map[string]error) {
	for _, e := range batch {
		refusal := refused[e.authority]
		if errors.Is(refusal, ports.ErrRowBusy) {
			continue
		}
		for _, n := range e.facts {
			if n.listener != nil {
				n.listener.Saved(n.id, refusal)
			}
		}
	}
}

// finish accounts for an attempt, and reports whether Problem changed.
func (q *Queue) finish(unsaved leaderState, batch []*entry, commit ports.Commit, err error) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := q.problemLocked()
	q.failure, q.committing = err, nil
	if err != nil {
		q.putBackLocked(unsaved, batch)
	} else {
		q.countLocked(commit.Changes)
		for _, e := range batch {
			q.answerLocked(e, commit.Refused[e.authority])
		}
	}
	if len(q.line) > 0 || !q.state.empty() {
		q.work.Raise()
	}
	return q.problemLocked() != before
}

// putBackLocked returns a batch to the front of the line, and merges newer evidence into it.
func (q *Queue) putBackLocked(unsaved leaderState, batch []*entry) {
	if !unsaved.empty() {
		q.state = unsaved.overwrittenBy(q.state)
	}
	for _, e := range batch {
		if newer := q.waiting[e.authority]; newer != nil {
			e.facts, newer.inLine = withFacts(e.facts, newer.facts...), false
		}
		q.waiting[e.authority] = e
	}
	q.line = slices.Concat(batch, slices.DeleteFunc(q.line, func(e *entry) bool { return !e.inLine }))
}

// answerLocked keeps what a refusal leaves to be done. Refused records go back
// to their listeners; without them the worker's other evidence may well be taken.
func (q *Queue) answerLocked(e *entry, refusal error) {
	delete(q.parked, e.authority)
	if refusal == nil {
		return
	}
	rest, refusedRecords := e.facts, false
	if !errors.Is(refusal, ports.ErrRowBusy) {
		rest = slices.DeleteFunc(rest, func(n fact) bool { return n.seen != nil })
		refusedRecords = len(rest) < len(e.facts)
	}
	if refusedRecords && len(rest) == 0 {
		return
	}
	again := q.entryLocked(e.authority)
	again.facts, again.first, again.addedAt = withFacts(rest, again.facts...), e.first, e.addedAt
	if refusedRecords {
		q.joinLocked(again)
	} else {
		q.parked[e.authority] = refusal
	}
}

func (q *Queue) countLocked(changes []domain.Change) {
	for _, change := range changes {
		switch {
		case change.Kind == domain.SpecEvent:
			q.tally.Updated++
		case change.Kind != domain.StatusEvent:
		case change.From == "":
			q.tally.Added++
		case change.To == domain.Alive:
			q.tally.Recovered++
		case change.To == domain.Lost:
			q.tally.Lost++
		}
	}
}
