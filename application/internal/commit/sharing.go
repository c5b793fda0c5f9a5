package commit

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// freshFor is two of a stock worker's 10 s heartbeats, and leaves 10 s before
	// Backend.AI's coordinator would find the entry stale.
	freshFor = 20 * time.Second
	// livenessTimeout bounds how long Backend.AI's Redis can hold up a commit.
	livenessTimeout = time.Second
)

// Sharing keeps us from fighting Backend.AI's coordinator over a status.
type Sharing struct {
	Liveness ports.BackendAILiveness
	Store    ports.Reader
	// failing spares commits the timeout while Sweep knows that Redis is down.
	failing atomic.Bool
}

// prepare returns the workers that heartbeat to Backend.AI. It also forgets the
// stale entries of workers about to become ours, which would flip them to LOST.
//
// Without an answer nobody is vouched for: a LOST that proves wrong is undone by
// the worker's next heartbeat, while an ALIVE that nobody times out would stay.
func (s *Sharing) prepare(ctx context.Context, intents map[string]domain.Intent) (vouched map[string]bool) {
	if len(intents) == 0 || s.failing.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, livenessTimeout)
	defer cancel()
	ages, err := s.Liveness.Ages(ctx)
	if err != nil {
		return nil
	}
	vouched = map[string]bool{}
	var stale []string
	for authority, intent := range intents {
		if age, known := ages[authority]; known && age < freshFor {
			vouched[authority] = true
		} else if known && len(intent.Seen) > 0 {
			stale = append(stale, authority)
		}
	}
	if len(stale) > 0 {
		_ = s.Liveness.Forget(ctx, stale, freshFor) // Sweep retries, and reports
	}
	return vouched
}

// Sweep forgets the ageing entries of the workers that are ours.
func (s *Sharing) Sweep(ctx context.Context) error {
	ages, err := s.Liveness.Ages(ctx)
	s.failing.Store(err != nil && ctx.Err() == nil)
	if err != nil {
		return fmt.Errorf("read Backend.AI's heartbeat times: %w", err)
	}
	var ageing []string
	for authority, age := range ages {
		if age >= freshFor && domain.ValidateAuthority(authority) == nil {
			ageing = append(ageing, authority)
		}
	}
	for authorities := range slices.Chunk(ageing, domain.MaxPageSize) {
		filter := domain.WorkerFilter{Authorities: authorities, Statuses: []domain.Status{domain.Alive}}
		page, err := s.Store.Workers(ctx, domain.WorkerQuery{Filter: filter, Limit: len(authorities)})
		if err != nil {
			return err
		}
		var ours []string
		for _, worker := range page.Workers {
			if !worker.Mirrored {
				ours = append(ours, worker.Authority)
			}
		}
		if len(ours) == 0 {
			continue
		}
		if err := s.Liveness.Forget(ctx, ours, freshFor); err != nil {
			return fmt.Errorf("remove Backend.AI's heartbeat times: %w", err)
		}
	}
	return nil
}
