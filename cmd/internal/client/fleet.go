package client

import (
	"context"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// CordonIf is [Client.Cordon] on condition that the worker's cordon is still seen, which may be
// nil. A coordinator of release 1 takes no condition.
func (c *Client) CordonIf(ctx context.Context, authority, reason string, expiresAt *time.Time, seen *Cordon) (Worker, error) {
	var seenAt *time.Time
	if seen != nil {
		seenAt = &seen.CreatedAt
	}
	data, err := cordonWorkerIf(ctx, c, authority, reason, expiresAt, seenAt)
	if TooOld(err) {
		return c.Cordon(ctx, authority, reason, expiresAt)
	}
	return data.CordonWorker.Worker.Worker, err
}

func (c *Client) CordonAll(ctx context.Context, filter WorkerFilter, reason string, expiresAt *time.Time, force bool) (Bulk, error) {
	data, err := cordonWorkers(ctx, c, filter, reason, expiresAt, &force)
	return data.CordonWorkers.Bulk, err
}

func (c *Client) UncordonAll(ctx context.Context, filter WorkerFilter, force bool) (Bulk, error) {
	data, err := uncordonWorkers(ctx, c, filter, &force)
	return data.UncordonWorkers.Bulk, err
}

// Archive returns those of the workers that it archived. It takes a transaction for each thousand.
func (c *Client) Archive(ctx context.Context, authorities []string, lostFor time.Duration) (archived []string, err error) {
	for some := range slices.Chunk(authorities, domain.MaxPageSize) {
		data, err := archiveWorkers(ctx, c, &WorkerFilter{Authority: some}, int(lostFor.Seconds()))
		if archived = append(archived, data.ArchiveWorkers.Changed...); err != nil {
			return archived, err
		}
	}
	return archived, nil
}

// Unserved returns the kinds of app that no worker could take if those that match were cordoned.
func (c *Client) Unserved(ctx context.Context, filter WorkerFilter) ([]Kind, error) {
	data, err := getUnserved(ctx, c, filter)
	return data.UnservedWithout, err
}

// Actor is the name under which our changes are recorded; nil for a coordinator of release 1.
func (c *Client) Actor(ctx context.Context) (*string, error) {
	data, err := getActor(ctx, c)
	return data.Viewer.Actor, err
}

// WorkerApps are those of one worker.
type WorkerApps struct {
	Authority string `json:"authority"`
	Count     int    `json:"count"`
	// Apps is nil for a token that may only read.
	Apps []App `json:"apps"`
}

// Apps returns nil if there is no such worker.
func (c *Client) Apps(ctx context.Context, authority string) (found *WorkerApps, err error) {
	listed := false
	apps, err := pages(domain.MaxPageSize, 0, func(first int, after *string) ([]App, pageInfo, error) {
		data, err := listApps(ctx, c, authority, &first, after)
		if err != nil || data.Worker == nil {
			return nil, pageInfo{}, err
		}
		page := data.Worker.Apps
		found, listed = &WorkerApps{Authority: authority, Count: page.Count}, page.Nodes != nil
		return page.Nodes, page.PageInfo, nil
	})
	if listed {
		found.Apps, found.Count = apps, len(apps)
	}
	return found, err
}

// OpenApps is zero only if the worker has no app now: its count may be some seconds old, and its list is not.
func (d Draining) OpenApps() int {
	if d.Apps.Nodes != nil && len(d.Apps.Nodes) == 0 {
		return 0
	}
	return max(d.Apps.Count, 1)
}

func (c *Client) Draining(ctx context.Context, authorities []string) (workers []Draining, _ error) {
	for some := range slices.Chunk(authorities, domain.MaxPageSize) {
		data, err := getDraining(ctx, c, some)
		if err != nil {
			return nil, err
		}
		workers = append(workers, data.Workers.Nodes...)
	}
	return workers, nil
}
