package operate

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Archive hides dead workers.
type Archive struct {
	LostFor *time.Duration `argonly:"" zero:"" placeholder:"DURATION" help:"Only workers that have been LOST or TERMINATED for this long."`
	Yes     bool           `argonly:"" help:"Archive them. Without this they are only listed."`
	Selection
	Connection
}

func (c *Archive) Run(ctx context.Context, out io.Writer, log *slog.Logger) error {
	if c.LostFor == nil && c.isEmpty() {
		return &domain.FieldError{Field: "lost-for", Problem: "is missing", Fix: "give a time such as 7d, or name the workers"}
	}
	var workers []client.Worker
	err := show(&c.Connection, out, func(api *client.Client) (_ []client.Worker, err error) {
		if workers, err = c.candidates(ctx, api); err != nil || !c.Yes {
			return workers, err
		}
		var authorities []string
		for _, w := range workers {
			authorities = append(authorities, w.Authority)
		}
		archived, err := api.Archive(ctx, authorities, orZero(c.LostFor))
		for i := range workers {
			_, workers[i].Archived = slices.BinarySearch(archived, workers[i].Authority)
		}
		workers = slices.DeleteFunc(workers, func(w client.Worker) bool { return !w.Archived })
		return workers, err
	}, drawFleet)
	if err == nil && c.Yes {
		log.Info("archived", "workers", len(workers))
	} else if err == nil {
		log.Info("nothing was changed; --yes archives these", "workers", len(workers))
	}
	return err
}

func (c *Archive) candidates(ctx context.Context, api *client.Client) ([]client.Worker, error) {
	if !c.isEmpty() {
		selected, err := c.workers(ctx, api)
		if err != nil {
			return nil, err
		}
		for _, w := range selected {
			if w.Status == string(domain.Alive) && slices.Contains(c.Authorities, w.Authority) {
				return nil, fmt.Errorf("%s is ALIVE, so it cannot be archived; nothing was changed", w.Authority)
			}
		}
	}
	status, err := api.Status(ctx) // for the coordinator's clock
	if err != nil {
		return nil, err
	}
	filter := c.filter()
	filter.Status, filter.Archived = []string{string(domain.Lost), string(domain.Terminated)}, new(false)
	workers, err := api.Workers(ctx, &filter)
	return slices.DeleteFunc(workers, func(w client.Worker) bool {
		return status.ServerTime.Sub(orZero(w.StatusChangedAt)) < orZero(c.LostFor)
	}), err
}
