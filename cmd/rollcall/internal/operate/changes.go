package operate

import (
	"context"
	"io"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
)

// Target is the worker that a command changes.
type Target struct {
	Authority string `arg:"" help:"The worker."`
	Connection
}

// Cordon keeps new apps off a worker.
type Cordon struct {
	Reason string        `default:"no reason given" placeholder:"TEXT" help:"Why, for other operators to read."`
	For    time.Duration `placeholder:"DURATION" help:"Lift the cordon after this long."`
	Target
}

func (c *Cordon) Run(ctx context.Context, out io.Writer) error {
	var expiresAt *time.Time
	if c.For > 0 {
		expiresAt = new(time.Now().Add(c.For))
	}
	return show(&c.Connection, out,
		func(api *client.Client) (client.Worker, error) {
			return api.Cordon(ctx, c.Authority, c.Reason, expiresAt)
		},
		func(t terminal.Table, w client.Worker) {
			t.Row(w.Authority + " is cordoned: " + cordon(orZero(w.Cordon)))
		})
}

// Uncordon lifts a cordon.
type Uncordon struct{ Target }

func (c *Uncordon) Run(ctx context.Context, out io.Writer) error {
	return show(&c.Connection, out,
		func(api *client.Client) (client.Worker, error) { return api.Uncordon(ctx, c.Authority) },
		func(t terminal.Table, w client.Worker) { t.Row(w.Authority + " is " + w.Status + ", with no cordon") })
}

// Retire makes a worker TERMINATED.
type Retire struct{ Target }

func (c *Retire) Run(ctx context.Context, out io.Writer) error {
	return show(&c.Connection, out,
		func(api *client.Client) (client.Worker, error) { return api.Retire(ctx, c.Authority) },
		func(t terminal.Table, w client.Worker) {
			t.Row(w.Authority + " is " + w.Status + ". " + w.StatusExplanation)
		})
}
