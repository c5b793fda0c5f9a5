package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Requests commits the intents of callers that wait for the result: registrations,
// goodbyes and operators' changes. Those that arrive together share a transaction, so a
// burst of them holds the log's lock, and the leader's changes up, only briefly.
type Requests struct {
	writer  *Writer
	db      ports.Updater
	batcher pace.Batcher[request, answer]
}

type request struct {
	authority string
	intent    domain.Intent
}

type answer struct {
	worker  domain.Worker
	refusal error
}

// NewRequests commits to db.
func NewRequests(writer *Writer, db ports.Updater) *Requests {
	r := &Requests{writer: writer, db: db}
	r.batcher.Do, r.batcher.Key = r.commit, func(req request) string { return req.authority }
	return r
}

// Apply commits one intent and returns the worker as it then is. It waits a
// while for a locked row, since a stock worker aborts its start at any error.
func (r *Requests) Apply(ctx context.Context, authority string, intent domain.Intent) (none domain.Worker, err error) {
	var a answer
	err = whileBusy(ctx, func() (err error) {
		a, err = r.batcher.Call(ctx, request{authority, intent})
		return cmp.Or(err, a.refusal)
	})
	if err == nil && a.worker.ID == uuid.Nil {
		err = fmt.Errorf("worker %s: %w", domain.Excerpt(authority), domain.ErrNotFound)
	}
	if err != nil {
		return none, err
	}
	return a.worker, nil
}

// ApplyAll commits, for all of the workers or for none, the intent that choose picks for
// each under the log's lock. It returns them as they then are.
func (r *Requests) ApplyAll(ctx context.Context, authorities []string, choose func(domain.Worker) domain.Intent) (map[string]domain.Worker, error) {
	update, workers := r.db.Update, map[string]domain.Worker{}
	if db, ok := r.db.(ports.WholeUpdater); ok {
		update = db.UpdateAll
	}
	return workers, whileBusy(ctx, func() error {
		lastSeen := r.writer.Sharing.read(ctx)
		commit, err := r.writer.update(ctx, update, authorities, func(stored domain.Stored) domain.Outcome {
			outcome := r.writer.reconcile(stored, choose(stored.Worker), lastSeen)
			workers[stored.Worker.Authority] = outcome.Worker
			return outcome
		})
		for authority, refusal := range commit.Refused {
			return fmt.Errorf("worker %s: %w", domain.Excerpt(authority), refusal)
		}
		return err
	})
}

// whileBusy repeats an attempt for some seconds while a row is locked.
func whileBusy(ctx context.Context, attempt func() error) error {
	const patience = 5 * time.Second
	retry := pace.Backoff{Min: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	for start := time.Now(); ; {
		err := attempt()
		if !errors.Is(err, ports.ErrRowBusy) {
			return err
		}
		if time.Since(start) > patience || !pace.Sleep(ctx, retry.Next()) {
			return fmt.Errorf("%w: %w; try again", domain.ErrUnavailable, err)
		}
	}
}

func (r *Requests) commit(ctx context.Context, requests []request) ([]answer, error) {
	authorities, intents := make([]string, len(requests)), make(map[string]domain.Intent, len(requests))
	for i, req := range requests {
		authorities[i], intents[req.authority] = req.authority, req.intent
	}
	decide, workers := r.writer.decider(ctx, intents), make(map[string]domain.Worker, len(requests))
	commit, err := r.writer.update(ctx, r.db.Update, authorities, func(stored domain.Stored) domain.Outcome {
		outcome := decide(stored)
		workers[stored.Worker.Authority] = outcome.Worker
		return outcome
	})
	answers := make([]answer, len(requests))
	for i, authority := range authorities {
		answers[i] = answer{workers[authority], commit.Refused[authority]}
	}
	return answers, err
}
