package client

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// workerPageSize keeps a page of whole workers within the server's cost limit.
const workerPageSize = 500

// pages collects up to limit nodes, or all if limit is zero.
func pages[T any](size, limit int, fetch func(first int, after *string) ([]T, pageInfo, error)) ([]T, error) {
	nodes := []T{}
	for last := (pageInfo{HasNextPage: true}); last.HasNextPage && (limit == 0 || len(nodes) < limit); {
		if limit > 0 {
			size = min(size, limit-len(nodes))
		}
		page, info, err := fetch(size, last.EndCursor)
		if err != nil {
			return nil, err
		}
		nodes, last = append(nodes, page...), info
	}
	return nodes, nil
}

// Workers returns all that match filter, by authority. filter may be nil.
func (c *Client) Workers(ctx context.Context, filter *WorkerFilter) ([]Worker, error) {
	return pages(workerPageSize, 0, func(first int, after *string) ([]Worker, pageInfo, error) {
		data, err := listWorkers(ctx, c, filter, &first, after)
		if filter != nil && filter.Archived != nil && !*filter.Archived && TooOld(err) { // it has none that is archived
			older := *filter
			older.Archived = nil
			data, err = listWorkers(ctx, c, &older, &first, after)
		}
		return data.Workers.Nodes, data.Workers.PageInfo, err
	})
}

// Worker returns nil if there is none.
func (c *Client) Worker(ctx context.Context, authority string) (*Worker, error) {
	data, err := getWorker(ctx, c, authority)
	return data.Worker, err
}

// History returns the events that match filter, newest first: up to limit of
// them, or all if limit is zero.
func (c *Client) History(ctx context.Context, filter *WorkerEventFilter, limit int) ([]Event, error) {
	return pages(domain.MaxPageSize, limit, func(first int, after *string) ([]Event, pageInfo, error) {
		data, err := listEvents(ctx, c, filter, &first, after)
		return data.WorkerHistory.Nodes, data.WorkerHistory.PageInfo, err
	})
}

// EventCursor is the present end of the log.
func (c *Client) EventCursor(ctx context.Context) (string, error) {
	data, err := getEventCursor(ctx, c)
	return data.Workers.EventCursor, err
}

func (c *Client) Status(ctx context.Context) (Status, error) {
	data, err := getStatus(ctx, c)
	return data.DiscoveryStatus.Status, err
}

func (c *Client) Refresh(ctx context.Context, force bool) (Refresh, error) {
	data, err := refreshDiscovery(ctx, c, force)
	return data.RefreshDiscovery, err
}

// Cordon lasts until it is lifted if expiresAt is nil.
func (c *Client) Cordon(ctx context.Context, authority, reason string, expiresAt *time.Time) (Worker, error) {
	data, err := cordonWorker(ctx, c, authority, reason, expiresAt)
	return data.CordonWorker.Worker.Worker, err
}

func (c *Client) Uncordon(ctx context.Context, authority string) (Worker, error) {
	data, err := uncordonWorker(ctx, c, authority)
	return data.UncordonWorker.Worker.Worker, err
}

func (c *Client) Retire(ctx context.Context, authority string) (Worker, error) {
	data, err := retireWorker(ctx, c, authority)
	return data.RetireWorker.Worker.Worker, err
}

func (c *Client) SkipWebhookEvent(ctx context.Context, webhook, eventCursor string) (Status, error) {
	data, err := skipWebhookEvent(ctx, c, webhook, eventCursor)
	return data.SkipWebhookEvent.Status.Status, err
}
