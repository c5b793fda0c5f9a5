package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Events is the flags that select events.
type Events struct {
	Authority string     `arg:"" optional:"" help:"Only this worker."`
	Kind      []cli.Word `sep:"," enum:"status,spec,cordon,instances" default:"status,spec,cordon" help:"Any of ${enum}."`
}

// namesStranger tells a misspelt authority from a quiet worker.
func (e Events) namesStranger(ctx context.Context, api *client.Client) bool {
	if e.Authority == "" {
		return false
	}
	// A failure is for the request that matters to report.
	worker, err := api.Worker(ctx, e.Authority)
	return err == nil && worker == nil
}

// History prints past events.
type History struct {
	Events
	Since time.Duration `placeholder:"DURATION" help:"Only events newer than this."`
	Limit int           `default:"50" help:"How many of the latest events; 0 for all."`
	Connection
}

func (c *History) Run(ctx context.Context, out io.Writer) error {
	filter := &client.WorkerEventFilter{Kind: enums(c.Kind)}
	if c.Authority != "" {
		filter.Authority = []string{c.Authority}
	}
	if c.Since > 0 {
		filter.Since = new(time.Now().Add(-c.Since))
	}
	return show(&c.Connection, out, func(api *client.Client) ([]client.Event, error) {
		events, err := api.History(ctx, filter, c.Limit)
		if err == nil && len(events) == 0 && c.namesStranger(ctx, api) {
			return nil, noSuchWorker(c.Authority)
		}
		slices.Reverse(events)
		if err == nil && c.addsNotable(&c.Connection) {
			return withNotable(ctx, api, events, *filter, c.Limit)
		}
		return events, err
	}, func(t terminal.Table, events []client.Event) {
		t.Row("TIME", "AUTHORITY", "STATUS", "EVENT")
		for _, e := range events {
			t.Row(e.OccurredAt.Local().Format(time.RFC3339), e.Authority, e.Status, describe(e)+by(e.Actor))
		}
	})
}

// Watch prints events as they happen.
type Watch struct {
	Events
	After string `placeholder:"CURSOR" help:"Start after this event instead of now."`
	Connection
}

func (c *Watch) Run(ctx context.Context, out io.Writer, files *cli.Files, log *slog.Logger) error {
	if _, err := domain.ParseCursor("after", c.After); err != nil {
		return err
	}
	api, err := c.lastingClient(files)
	if err != nil {
		return err
	}
	// Asked even with --after, so that a wrong URL fails instead of being retried.
	now, err := api.EventCursor(ctx)
	if err == nil {
		watch := client.Watch{After: cmp.Or(c.After, now), Authority: c.Authority, Kinds: enums(c.Kind)}
		if c.namesStranger(ctx, api) {
			log.Warn("no worker has this authority yet", "authority", c.Authority)
		}
		addsNotable := c.addsNotable(&c.Connection)
		if addsNotable {
			watch.Kinds = append(watch.Kinds, string(domain.InstancesEvent))
		}
		log.Info("watching", "url", api.Address(), "cursor", watch.After)
		err = api.Watch(ctx, watch, log, func(e client.Event) error {
			if addsNotable && e.Kind == string(domain.InstancesEvent) && !isNotable(e) {
				return nil
			}
			return c.print(out, e)
		})
	}
	if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) { // as after `watch | head -1`
		return nil
	}
	return Advise(err)
}

func (c *Watch) print(out io.Writer, e client.Event) error {
	if c.JSON() {
		return terminal.JSONLine(out, e)
	}
	_, err := fmt.Fprintf(out, "%s  %-20s  %-10s  %s\n",
		e.OccurredAt.Local().Format(time.RFC3339), terminal.Safe(e.Authority), terminal.Safe(e.Status), terminal.Safe(describe(e)+by(e.Actor)))
	return err
}

func describe(e client.Event) string {
	switch domain.EventKind(e.Kind) {
	case domain.StatusEvent:
		text := strings.ReplaceAll(lower(orZero(e.Reason)), "_", " ")
		if e.Source != nil {
			text += " (" + lower(*e.Source) + ")"
		}
		if e.PreviousStatus != nil {
			text += ", was " + *e.PreviousStatus
		}
		if e.LostUnexpectedly {
			text += ", unexpected"
		}
		if e.Note != nil {
			text += ": " + *e.Note
		}
		return text
	case domain.SpecEvent:
		return "changed " + strings.Join(e.ChangedFields, ", ")
	default:
		return orZero(e.Note)
	}
}
