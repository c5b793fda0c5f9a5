package application

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// MaxBulk bounds the workers of one bulk change, which is one transaction.
const MaxBulk = 10_000

// BulkResult has the authorities of a bulk change, in order.
type BulkResult struct {
	// Changed are now as was asked. Kept were left alone, since their cordon is another actor's.
	Changed, Kept []string
}

// CordonAll cordons the workers that match. Only with force does it replace another actor's cordon.
func (c *Coordinator) CordonAll(ctx context.Context, filter domain.WorkerFilter, reason string, expiresAt time.Time, force bool) (BulkResult, error) {
	cordon, err := newCordon(ctx, reason, expiresAt)
	if err != nil {
		return BulkResult{}, err
	}
	return c.operateAll(ctx, filter, filter.Matches, domain.Intent{Cordon: cordon}, force)
}

// UncordonAll lifts the cordons of the workers that match. Only with force does it lift another actor's.
func (c *Coordinator) UncordonAll(ctx context.Context, filter domain.WorkerFilter, force bool) (BulkResult, error) {
	return c.operateAll(ctx, filter, func(w domain.Worker) bool { return w.Cordon != nil && filter.Matches(w) }, domain.Intent{Uncordon: true}, force)
}

// Archive hides the workers that match, and that have been LOST or TERMINATED for lostFor.
func (c *Coordinator) Archive(ctx context.Context, filter domain.WorkerFilter, lostFor time.Duration) (BulkResult, error) {
	if lostFor < 0 {
		return BulkResult{}, refuse("lostForSeconds", "is negative", "use 0 or more")
	}
	if len(filter.Statuses) == 0 {
		filter.Statuses = []domain.Status{domain.Lost, domain.Terminated}
	}
	return c.operateAll(ctx, filter, func(w domain.Worker) bool {
		return w.Status != domain.Alive && !w.Archived && (lostFor == 0 || time.Since(w.StatusChangedAt) >= lostFor) && filter.Matches(w)
	}, domain.Intent{Archive: true}, true)
}

// operateAll finds the workers by filter and wanted, and asks wanted again under the log's lock.
func (c *Coordinator) operateAll(
	ctx context.Context, filter domain.WorkerFilter, wanted func(domain.Worker) bool, intent domain.Intent, force bool,
) (result BulkResult, err error) {
	authorities, err := c.selected(ctx, filter, wanted)
	if err != nil || len(authorities) == 0 {
		return result, err
	}
	intent.Actor = actorOf(ctx)
	changed := map[string]bool{}
	_, err = c.requests.ApplyAll(ctx, authorities, func(w domain.Worker) domain.Intent {
		if delete(changed, w.Authority); wanted(w) {
			changed[w.Authority] = force || w.Cordon == nil || w.Cordon.Actor == "" || w.Cordon.Actor == intent.Actor
		}
		if changed[w.Authority] {
			return intent
		}
		return domain.Intent{}
	})
	if err != nil {
		return result, err
	}
	for _, authority := range authorities {
		if done, matched := changed[authority]; done {
			result.Changed = append(result.Changed, authority)
		} else if matched {
			result.Kept = append(result.Kept, authority)
		}
	}
	return result, nil
}

func (c *Coordinator) selected(ctx context.Context, filter domain.WorkerFilter, wanted func(domain.Worker) bool) (authorities []string, err error) {
	for query := (domain.WorkerQuery{Filter: filter, Limit: domain.MaxPageSize}); ; {
		page, err := c.Workers(ctx, query)
		if err != nil || len(page.Workers) == 0 {
			return authorities, err
		}
		query.After = new(page.Workers[len(page.Workers)-1].SortKey())
		authorities = append(authorities, authoritiesOf(slices.DeleteFunc(page.Workers, func(w domain.Worker) bool { return !wanted(w) }))...)
		if len(authorities) > MaxBulk {
			return nil, refuse("filter", fmt.Sprintf("selects over %d workers", MaxBulk), "narrow it, and change them in parts")
		}
		if !page.More {
			return authorities, nil
		}
	}
}
