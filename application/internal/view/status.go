package view

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// countTimeout keeps the status prompt when the database is not.
const countTimeout = 3 * time.Second

// Status never fails: without the database it gives what was last known, and says so.
func (v *View) Status(ctx context.Context) domain.DiscoveryStatus {
	countErr := v.count(ctx)
	v.mu.Lock()
	status := domain.DiscoveryStatus{
		Report: v.report, Census: v.counts, Leader: v.backlog != nil, DatabaseError: v.databaseError, Now: time.Now(),
	}
	status.WriteError, status.StaleReason = v.troubleLocked()
	v.mu.Unlock()
	if status.DatabaseError == "" && countErr != nil {
		status.DatabaseError = countErr.Error()
	}
	return status.Assessed()
}

// count counts the workers, unless no event has happened since the last count.
func (v *View) count(ctx context.Context) error {
	head := v.feed.Head()
	current := func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.databaseError != "" || v.countedAt == head && !head.IsZero()
	}
	if current() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	select {
	case v.counting <- struct{}{}:
		defer func() { <-v.counting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if head = v.feed.Head(); current() {
		return nil
	}
	counts, err := v.db.Census(ports.WithOwnWork(ctx)) // or readers would look like an outage
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.counts, v.countedAt = counts, head
	return nil
}
