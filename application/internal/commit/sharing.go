package commit

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// livenessTimeout bounds how long Backend.AI's Redis can hold up a commit.
const livenessTimeout = time.Second

// Sharing keeps us from fighting Backend.AI's coordinator over a status.
type Sharing struct {
	Liveness ports.BackendAILiveness
	Database ports.Reader
	// failing spares commits the timeout while Sweep knows that Redis is down.
	failing atomic.Bool
}

// read returns nil if Backend.AI's Redis does not answer, or there is no Sharing.
func (s *Sharing) read(ctx context.Context) liveness.LastSeen {
	if s == nil || s.failing.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, livenessTimeout)
	defer cancel()
	ages, err := s.Liveness.Ages(ctx)
	if err != nil {
		return nil
	}
	return ages
}

// prepare is read for a commit. It also removes the stale entries of workers about
// to become ours, which would flip them to LOST.
func (s *Sharing) prepare(ctx context.Context, intents map[string]domain.Intent) liveness.LastSeen {
	if s == nil || len(intents) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, livenessTimeout)
	defer cancel()
	lastSeen := s.read(ctx)
	var stale []string
	for authority, intent := range intents {
		if len(intent.Seen) > 0 && lastSeen.State(authority) == liveness.Stale {
			stale = append(stale, authority)
		}
	}
	if len(stale) > 0 {
		_ = s.Liveness.Forget(ctx, stale, liveness.LastSeenFreshFor) // Sweep retries, and reports
	}
	return lastSeen
}

// Sweep forgets the stale entries of the workers that are ours.
func (s *Sharing) Sweep(ctx context.Context) error {
	ages, err := s.Liveness.Ages(ctx)
	s.failing.Store(err != nil && ctx.Err() == nil)
	if err != nil {
		return fmt.Errorf("read Backend.AI's heartbeat times: %w", err)
	}
	var stale []string
	for authority := range ages {
		if liveness.LastSeen(ages).State(authority) == liveness.Stale && domain.ValidateAuthority(authority) == nil {
			stale = append(stale, authority)
		}
	}
	for authorities := range slices.Chunk(stale, domain.MaxPageSize) {
		filter := domain.WorkerFilter{Authorities: authorities, Statuses: []domain.Status{domain.Alive}}
		page, err := s.Database.Workers(ctx, domain.WorkerQuery{Filter: filter, Limit: len(authorities)})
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
		if err := s.Liveness.Forget(ctx, ours, liveness.LastSeenFreshFor); err != nil {
			return fmt.Errorf("remove Backend.AI's heartbeat times: %w", err)
		}
	}
	return nil
}
