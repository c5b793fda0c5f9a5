package application

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// maxOverlapsNamed keeps a warning short when a whole fleet shares one range.
	maxOverlapsNamed = 5
	maxSearch        = 1024
	// maxRestAfterPage is for a far database, on which a page mostly waits.
	maxRestAfterPage = 50 * time.Millisecond
)

// YieldToChanges waits, for 25 ms at most, while this coordinator commits a change. Call it
// between the steps of a long answer. Callers that never stop also rest half of the time.
func (c *Coordinator) YieldToChanges() { c.writer.Priority.Yield() }

// Workers returns one page of at most [domain.MaxPageSize] workers. Pages of more than
// [domain.DefaultPageSize] are read one at a time.
func (c *Coordinator) Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error) {
	err := cmp.Or(
		checkPage(query.Offset, query.Limit),
		checkFilter(query.Filter),
		checkSortKey("after", query.After),
		checkSortKey("before", query.Before),
	)
	if err != nil {
		return domain.WorkerPage{}, err
	}
	named := max(len(query.Filter.IDs), len(query.Filter.Authorities))
	if min(query.Limit, cmp.Or(named, query.Limit)) > domain.DefaultPageSize {
		// A large page cannot yield while it is read, so such pages get half of one core.
		select {
		case c.largePages <- struct{}{}:
		case <-ctx.Done():
			return domain.WorkerPage{}, ctx.Err()
		}
		c.YieldToChanges()
		defer func(start time.Time) {
			time.AfterFunc(min(time.Since(start), maxRestAfterPage), func() { <-c.largePages })
		}(time.Now())
	}
	return c.db.Workers(ctx, query)
}

// WorkerByID returns [domain.ErrNotFound] if there is no such worker.
func (c *Coordinator) WorkerByID(ctx context.Context, id uuid.UUID) (domain.Worker, error) {
	return c.only(ctx, domain.WorkerFilter{IDs: []uuid.UUID{id}}, id.String())
}

// WorkerByAuthority returns [domain.ErrNotFound] if there is no such worker.
func (c *Coordinator) WorkerByAuthority(ctx context.Context, authority string) (domain.Worker, error) {
	return c.only(ctx, domain.WorkerFilter{Authorities: []string{authority}}, domain.Excerpt(authority))
}

func (c *Coordinator) only(ctx context.Context, filter domain.WorkerFilter, name string) (domain.Worker, error) {
	page, err := c.Workers(ctx, domain.WorkerQuery{Filter: filter, Limit: 1})
	if err != nil {
		return domain.Worker{}, err
	}
	if len(page.Workers) == 0 {
		return domain.Worker{}, fmt.Errorf("worker %s: %w", name, domain.ErrNotFound)
	}
	return page.Workers[0], nil
}

// Warnings returns each worker's warnings, in one query.
func (c *Coordinator) Warnings(ctx context.Context, workers []domain.Worker) ([][]domain.Warning, error) {
	if len(workers) == 0 {
		return nil, nil
	}
	overlaps, err := c.db.Overlaps(ctx, authoritiesOf(workers), maxOverlapsNamed)
	if err != nil {
		return nil, err
	}
	warnings := make([][]domain.Warning, len(workers))
	for i, worker := range workers {
		warnings[i] = worker.Warnings(overlaps[worker.Authority])
		if warning, flapping := worker.Flapping(time.Now()); flapping {
			warnings[i] = append(warnings[i], warning)
		}
		if warning, stranded := c.strandedApps(worker.Authority); stranded {
			warnings[i] = append(warnings[i], warning)
		}
	}
	return warnings, nil
}

// Circuits returns the apps that Backend.AI has placed on the workers.
func (c *Coordinator) Circuits(ctx context.Context, workerIDs []uuid.UUID) ([]domain.Circuit, error) {
	if c.config.Circuits == nil || len(workerIDs) == 0 {
		return nil, nil
	}
	return c.config.Circuits.Circuits(ctx, workerIDs)
}

func authoritiesOf(workers []domain.Worker) []string {
	authorities := make([]string, len(workers))
	for i, worker := range workers {
		authorities[i] = worker.Authority
	}
	return authorities
}

func checkPage(offset, limit int) error {
	if offset < 0 {
		return &domain.FieldError{Field: "offset", Problem: "is negative", Fix: "use 0 or more"}
	}
	if limit < 0 || limit > domain.MaxPageSize {
		return &domain.FieldError{Field: "limit", Problem: fmt.Sprintf("%d is out of range", limit), Fix: fmt.Sprintf("use 0 to %d", domain.MaxPageSize)}
	}
	return nil
}

func checkFilter(filter domain.WorkerFilter) error {
	if len(filter.Labels) > domain.MaxLabels {
		return refuse("label", fmt.Sprintf("has %d values", len(filter.Labels)), fmt.Sprintf("keep at most %d", domain.MaxLabels))
	}
	return cmp.Or(domain.CheckText("search", filter.Search, maxSearch), checkAuthorities(filter.Authorities))
}

// checkAuthorities refuses only what a database could not be asked.
func checkAuthorities(authorities []string) error {
	for _, authority := range authorities {
		if err := domain.CheckText("authority", authority, maxSearch); err != nil {
			return err
		}
	}
	return nil
}

func checkSortKey(field string, key *domain.SortKey) error {
	if key == nil {
		return nil
	}
	return domain.CheckText(field, key.Authority+key.Hostname+string(key.Status), 2*maxSearch)
}
