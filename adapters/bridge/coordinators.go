package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// circuitsTimeout is how long one silent coordinator delays the worker's start.
	circuitsTimeout = 5 * time.Second
	// listingTimeout allows for Backend.AI, which lists every port of every worker.
	listingTimeout = 30 * time.Second
)

var errNoRow = errors.New("the coordinator has not discovered the worker yet")

type coordinators []*workerapi.Client

func newCoordinators(urls []string, secret string) (coordinators, error) {
	if len(urls) == 0 {
		return nil, &domain.FieldError{Field: "coordinator", Problem: "is missing", Fix: "name the coordinator from which the bridge gets the worker's circuits"}
	}
	clients := make(coordinators, len(urls))
	for i, text := range urls {
		var err error
		if clients[i], err = workerapi.NewClient(text, secret); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

// circuitsOf returns the worker's id and circuits from the first coordinator that
// has them. Its error wraps errNoRow if one answered that it has no such worker.
func (cs coordinators) circuitsOf(ctx context.Context, authority string, lastID uuid.UUID) (uuid.UUID, []circuit, error) {
	var failures []error
	for _, c := range cs {
		id := lastID
		circuits, err := circuitsByID(ctx, c, id)
		if errors.Is(err, domain.ErrNotFound) {
			if id, err = idOf(ctx, c, authority); err == nil {
				circuits, err = circuitsByID(ctx, c, id)
			}
		}
		if err == nil {
			return id, circuits, nil
		}
		failures = append(failures, err)
	}
	return uuid.Nil, nil, errors.Join(failures...)
}

func circuitsByID(ctx context.Context, c *workerapi.Client, id uuid.UUID) ([]circuit, error) {
	if id == uuid.Nil {
		return nil, domain.ErrNotFound
	}
	var list circuitList
	if err := get(ctx, c, "/api/worker/"+id.String()+"/circuits", circuitsTimeout, &list); err != nil {
		return nil, err
	}
	if list.Circuits == nil {
		return nil, errors.New(c.Address() + " is no coordinator: its reply has no circuits")
	}
	return list.Circuits, nil
}

func idOf(ctx context.Context, c *workerapi.Client, authority string) (uuid.UUID, error) {
	var list struct {
		Workers []struct {
			ID        uuid.UUID `json:"id"`
			Authority string    `json:"authority"`
		} `json:"workers"`
	}
	// Backend.AI ignores the query.
	if err := get(ctx, c, "/api/worker?authority="+url.QueryEscape(authority), listingTimeout, &list); err != nil {
		return uuid.Nil, err
	}
	for _, worker := range list.Workers {
		if worker.Authority == authority {
			return worker.ID, nil
		}
	}
	return uuid.Nil, errNoRow
}

func get(ctx context.Context, c *workerapi.Client, path string, timeout time.Duration, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	call := workerapi.Call{Method: http.MethodGet, Path: path, Header: http.Header{"Prefer": {workerapi.PreferMinimal}}}
	return c.Do(ctx, call, func(body *json.Decoder) error { return body.Decode(reply) })
}
