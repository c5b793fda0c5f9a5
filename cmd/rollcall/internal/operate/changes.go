package operate

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
)

// Cordon keeps new apps off workers.
type Cordon struct {
	Reason string        `default:"no reason given" placeholder:"TEXT" help:"Why, for other operators to read."`
	For    time.Duration `placeholder:"DURATION" help:"Lift the cordon after this long."`
	Force  bool          `argonly:"" help:"Replace a cordon that somebody else set."`
	Selection
	Connection
}

func (c *Cordon) Run(ctx context.Context, out io.Writer, log *slog.Logger) error {
	var expiresAt *time.Time
	if c.For > 0 {
		expiresAt = new(time.Now().Add(c.For))
	}
	if !c.isOne() {
		return changeMany(ctx, &c.Connection, c.Selection, out, "is cordoned", func(api *client.Client) (client.Bulk, error) {
			c.warnOfUnserved(ctx, api, log)
			return api.CordonAll(ctx, c.filter(), c.Reason, expiresAt, c.Force)
		})
	}
	return show(&c.Connection, out, func(api *client.Client) (client.Worker, error) {
		seen, err := c.replaceable(ctx, api)
		if err != nil {
			return client.Worker{}, err
		}
		c.warnOfUnserved(ctx, api, log)
		worker, err := api.CordonIf(ctx, c.Authorities[0], c.Reason, expiresAt, seen)
		if err == nil && seen != nil {
			log.Info("replaced a cordon", "was", cordon(*seen))
		}
		return worker, err
	}, func(t terminal.Table, w client.Worker) {
		t.Row(w.Authority + " is cordoned: " + cordon(orZero(w.Cordon)))
	})
}

// replaceable returns the worker's present cordon, or fails if that is somebody else's.
func (c *Cordon) replaceable(ctx context.Context, api *client.Client) (*client.Cordon, error) {
	worker, err := api.Worker(ctx, c.Authorities[0])
	present := orZero(worker).Cordon
	if err != nil || present == nil || present.Actor == nil || c.Force {
		return present, err
	}
	actor, err := api.Actor(ctx)
	if err == nil && orZero(actor) != *present.Actor {
		err = fmt.Errorf("%s is cordoned already: %s; --force replaces that", worker.Authority, cordon(*present))
	}
	return present, err
}

// Uncordon lifts cordons.
type Uncordon struct {
	Force bool `argonly:"" help:"Among several workers, lift the cordons that others set too."`
	Selection
	Connection
}

func (c *Uncordon) Run(ctx context.Context, out io.Writer, log *slog.Logger) error {
	if !c.isOne() {
		return changeMany(ctx, &c.Connection, c.Selection, out, "has no cordon now",
			func(api *client.Client) (client.Bulk, error) { return api.UncordonAll(ctx, c.filter(), c.Force) })
	}
	return show(&c.Connection, out, func(api *client.Client) (client.Worker, error) {
		before, _ := api.Worker(ctx, c.Authorities[0]) // a failure is for the change to report
		worker, err := api.Uncordon(ctx, c.Authorities[0])
		if lifted := orZero(before).Cordon; err == nil && lifted != nil {
			log.Info("lifted a cordon", "was", cordon(*lifted))
		}
		return worker, err
	}, func(t terminal.Table, w client.Worker) { t.Row(w.Authority + " is " + w.Status + ", with no cordon") })
}

// changeMany makes a bulk change, and prints what became of each worker.
func changeMany(ctx context.Context, c *Connection, s Selection, out io.Writer, done string, change func(*client.Client) (client.Bulk, error)) error {
	if s.isEmpty() {
		return errNoSelection
	}
	var workers []client.Worker
	return show(c, out, func(api *client.Client) (_ client.Bulk, err error) {
		if workers, err = s.workers(ctx, api); err != nil {
			return client.Bulk{}, err
		}
		return change(api)
	}, func(t terminal.Table, result client.Bulk) {
		for _, authority := range result.Changed {
			t.Row(authority + " " + done)
		}
		for _, w := range workers {
			if slices.Contains(result.Kept, w.Authority) {
				t.Row(w.Authority + " keeps somebody else's cordon, unless you pass --force: " + cordon(orZero(w.Cordon)))
			}
		}
		if len(result.Changed)+len(result.Kept) == 0 {
			t.Row("Nothing to change on " + terminal.Count(len(workers), "worker"))
		}
	})
}

// Retire makes a worker TERMINATED.
type Retire struct {
	Authority string `arg:"" help:"The worker."`
	Connection
}

func (c *Retire) Run(ctx context.Context, out io.Writer) error {
	return show(&c.Connection, out,
		func(api *client.Client) (client.Worker, error) { return api.Retire(ctx, c.Authority) },
		func(t terminal.Table, w client.Worker) {
			t.Row(w.Authority + " is " + w.Status + ". " + w.StatusExplanation)
		})
}
