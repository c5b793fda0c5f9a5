package application

import (
	"context"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Capacity returns the room for apps on the workers that match.
func (c *Coordinator) Capacity(ctx context.Context, filter domain.WorkerFilter) ([]domain.Capacity, error) {
	reader, ok := c.db.(ports.CapacityReader)
	if !ok {
		return nil, refuse("database", "cannot count slots", "use one that is a ports.CapacityReader")
	}
	if err := checkFilter(filter); err != nil {
		return nil, err
	}
	return reader.Capacity(ctx, filter)
}

// Unserved returns the protocols and traffic kinds for which no worker could take an app,
// if those that match were cordoned.
func (c *Coordinator) Unserved(ctx context.Context, filter domain.WorkerFilter) ([]domain.Capacity, error) {
	part, err := c.Capacity(ctx, filter)
	if err != nil {
		return nil, err
	}
	fleet, err := c.Capacity(ctx, domain.WorkerFilter{})
	return domain.Unserved(fleet, part), err
}
