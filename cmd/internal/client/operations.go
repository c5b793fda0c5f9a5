package client

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// workerPageSize keeps a page of whole workers within the server's cost limit.
const workerPageSize = 500

// ask runs an operation whose one field has the alias "answer".
func ask[T any](ctx context.Context, c *Client, query string, variables Variables) (T, error) {
	var data struct{ Answer T }
	err := c.Do(ctx, query, variables, &data)
	return data.Answer, err
}

type page[T any] struct {
	Nodes    []T `json:"nodes"`
	PageInfo struct {
		HasNextPage bool   `json:"hasNextPage"`
		EndCursor   string `json:"endCursor"`
	} `json:"pageInfo"`
}

// pages collects up to limit nodes, or all if limit is zero.
func pages[T any](ctx context.Context, c *Client, query string, filter Variables, size, limit int) ([]T, error) {
	nodes := []T{}
	variables := Variables{"filter": filter}
	for limit == 0 || len(nodes) < limit {
		variables["first"] = size
		if limit > 0 {
			variables["first"] = min(size, limit-len(nodes))
		}
		p, err := ask[page[T]](ctx, c, query, variables)
		if err != nil {
			return nil, err
		}
		if nodes = append(nodes, p.Nodes...); !p.PageInfo.HasNextPage {
			break
		}
		variables["after"] = p.PageInfo.EndCursor
	}
	return nodes, nil
}

// Workers returns all that match a WorkerFilter, by authority.
func (c *Client) Workers(ctx context.Context, filter Variables) ([]Worker, error) {
	return pages[Worker](ctx, c, `query($filter: WorkerFilter, $first: Int, $after: String) {
		answer: workers(filter: $filter, first: $first, after: $after) `+selection[page[Worker]]()+`}`, filter, workerPageSize, 0)
}

// Worker returns nil if there is none.
func (c *Client) Worker(ctx context.Context, authority string) (*Worker, error) {
	return ask[*Worker](ctx, c, `query($authority: String) { answer: worker(authority: $authority) `+selection[Worker]()+`}`,
		Variables{"authority": authority})
}

// History returns the events that match a WorkerEventFilter, newest first: up to
// limit of them, or all if limit is zero.
func (c *Client) History(ctx context.Context, filter Variables, limit int) ([]Event, error) {
	return pages[Event](ctx, c, `query($filter: WorkerEventFilter, $first: Int, $after: String) {
		answer: workerHistory(filter: $filter, first: $first, after: $after) `+selection[page[Event]]()+`}`, filter, domain.MaxPageSize, limit)
}

// EventCursor is the present end of the log.
func (c *Client) EventCursor(ctx context.Context) (string, error) {
	answer, err := ask[struct{ EventCursor string }](ctx, c, `{ answer: workers(first: 1) { eventCursor } }`, nil)
	return answer.EventCursor, err
}

func (c *Client) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, c, `{ answer: discoveryStatus `+selection[Status]()+`}`, nil)
}

func (c *Client) Refresh(ctx context.Context, force bool) (Refresh, error) {
	return ask[Refresh](ctx, c, `mutation($force: Boolean) { answer: refreshDiscovery(force: $force) `+selection[Refresh]()+`}`,
		Variables{"force": force})
}

// Cordon lasts until it is lifted if expiresAt is nil.
func (c *Client) Cordon(ctx context.Context, authority, reason string, expiresAt *time.Time) (Worker, error) {
	return c.change(ctx, `mutation($authority: String!, $reason: String!, $expiresAt: DateTime) {
		answer: cordonWorker(authority: $authority, reason: $reason, expiresAt: $expiresAt)`,
		Variables{"authority": authority, "reason": reason, "expiresAt": expiresAt})
}

func (c *Client) Uncordon(ctx context.Context, authority string) (Worker, error) {
	return c.change(ctx, `mutation($authority: String!) { answer: uncordonWorker(authority: $authority)`, Variables{"authority": authority})
}

func (c *Client) Retire(ctx context.Context, authority string) (Worker, error) {
	return c.change(ctx, `mutation($authority: String!) { answer: retireWorker(authority: $authority)`, Variables{"authority": authority})
}

// change completes a mutation, up to its selection set, whose payload is a worker.
func (c *Client) change(ctx context.Context, mutation string, variables Variables) (Worker, error) {
	payload, err := ask[struct{ Worker Worker }](ctx, c, mutation+`{ worker `+selection[Worker]()+`} }`, variables)
	return payload.Worker, err
}
