package commit

import (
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
	const patience = 5 * time.Second
	retry := pace.Backoff{Min: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	for start := time.Now(); ; {
		switch a, err := r.batcher.Call(ctx, request{authority, intent}); {
		case err != nil:
			return none, err
		case errors.Is(a.refusal, ports.ErrRowBusy):
			if time.Since(start) > patience || !pace.Sleep(ctx, retry.Next()) {
				return none, fmt.Errorf("%w: %w; try again", domain.ErrUnavailable, a.refusal)
			}
		case a.refusal != nil:
			return none, a.refusal
		case a.worker.ID == uuid.Nil:
			return none, fmt.Errorf("worker %s: %w", domain.Excerpt(authority), domain.ErrNotFound)
		default:
			return a.worker, nil
		}
	}
}

func (r *Requests) commit(ctx context.Context, requests []request) ([]answer, error) {
	authorities, intents := make([]string, len(requests)), make(map[string]domain.Intent, len(requests))
	for i, req := range requests {
		authorities[i], intents[req.authority] = req.authority, req.intent
	}
	decide, workers := r.writer.decider(ctx, intents), make(map[string]domain.Worker, len(requests))
	commit, err := r.writer.update(ctx, r.db, authorities, func(stored domain.Stored) domain.Outcome {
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
