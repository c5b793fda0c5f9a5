package operate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	lookEvery = time.Second
	// remindEvery is the time between lines of progress while no app closes.
	remindEvery = time.Minute
)

// Drain cordons workers, and waits for their apps to close.
type Drain struct {
	Reason string        `default:"draining" placeholder:"TEXT" help:"Why, for other operators to read."`
	Wait   time.Duration `default:"1h" zero:"" help:"How long to wait. If apps remain, it exits with status 1, and the cordons stay."`
	Selection
	Connection
}

// drained is what a drain left on one worker.
type drained struct {
	Authority string `json:"authority"`
	Apps      int    `json:"apps"`
}

func (c *Drain) Run(ctx context.Context, out io.Writer, log *slog.Logger) error {
	if c.isEmpty() {
		return errNoSelection
	}
	var remaining []drained
	err := show(&c.Connection, out, func(api *client.Client) ([]drained, error) {
		authorities, err := c.cordon(ctx, api, log)
		if err != nil {
			return nil, err
		}
		result, err := c.await(ctx, api, authorities, log)
		remaining = withApps(result)
		return result, err
	}, func(t terminal.Table, result []drained) {
		for _, w := range result {
			if w.Apps == 0 {
				t.Row(w.Authority + " is drained")
			} else {
				t.Row(w.Authority + " still has " + terminal.Count(w.Apps, "app"))
			}
		}
	})
	if err == nil && len(remaining) > 0 {
		return fmt.Errorf("apps remain after %s, and the cordons stay; `rollcall apps NAME` lists them", c.Wait)
	}
	return err
}

func withApps(workers []drained) []drained {
	return slices.DeleteFunc(slices.Clone(workers), func(w drained) bool { return w.Apps == 0 })
}

// cordon keeps the cordons that are there, which serve as well unless they end by themselves.
func (c *Drain) cordon(ctx context.Context, api *client.Client, log *slog.Logger) (authorities []string, _ error) {
	workers, err := c.workers(ctx, api)
	if err != nil {
		return nil, err
	}
	if _, err := api.Draining(ctx, []string{workers[0].Authority}); client.TooOld(err) {
		return nil, err
	} else if client.Code(err) == client.BadUserInput {
		return nil, errors.New("cannot drain: the coordinator runs without --attach, so it cannot know of apps. Nothing was changed; `rollcall cordon` works without")
	}
	for _, w := range workers {
		if authorities = append(authorities, w.Authority); w.Cordon == nil {
			continue
		}
		if w.Cordon.ExpiresAt != nil {
			return nil, fmt.Errorf("cannot drain: the cordon of %s ends by itself: %s. Nothing was changed; `rollcall cordon NAME --force` sets one that lasts", w.Authority, cordon(*w.Cordon))
		}
		log.Info("it keeps the cordon that it has", "authority", w.Authority, "cordon", cordon(*w.Cordon))
	}
	c.warnOfUnserved(ctx, api, log)
	filter := c.filter()
	filter.Cordoned = new(false)
	result, err := api.CordonAll(ctx, filter, c.Reason, nil, false)
	return slices.Compact(slices.Sorted(slices.Values(append(authorities, result.Changed...)))), err
}

// await believes the second look in a row that finds no app, since Backend.AI may have
// been placing one as the cordon was set. It outlasts a coordinator's restart.
func (c *Drain) await(ctx context.Context, api *client.Client, authorities []string, log *slog.Logger) ([]drained, error) {
	var shown string
	var shownAt time.Time
	for start, wasEmpty := time.Now(), false; ; {
		result, err := look(ctx, api, authorities)
		remaining, late := withApps(result), time.Since(start) >= c.Wait
		empty := err == nil && len(remaining) == 0
		if code := client.Code(err); empty && wasEmpty || !empty && late || errors.Is(err, errUncordoned) || code != "" && code != client.Unavailable {
			return result, err
		}
		if progress := describeProgress(remaining, err); !empty && (progress != shown || time.Since(shownAt) >= remindEvery) {
			log.Info("waiting", "for", progress, "left", terminal.Span(c.Wait-time.Since(start)))
			shown, shownAt = progress, time.Now()
		}
		select {
		case <-time.After(lookEvery):
			wasEmpty = empty
		case <-ctx.Done():
			return nil, errors.New("interrupted before the last app closed; the cordons stay")
		}
	}
}

var errUncordoned = errors.New("has lost its cordon, so it may get new apps")

func look(ctx context.Context, api *client.Client, authorities []string) (result []drained, _ error) {
	workers, err := api.Draining(ctx, authorities)
	for _, w := range workers {
		if !w.Cordoned {
			return nil, fmt.Errorf("%s %w", domain.Excerpt(w.Authority), errUncordoned)
		}
		result = append(result, drained{w.Authority, w.OpenApps()})
	}
	return result, err
}

func describeProgress(remaining []drained, err error) string {
	if err != nil {
		return "an answer: " + err.Error()
	}
	apps := 0
	for _, w := range remaining {
		apps += w.Apps
	}
	return terminal.Count(apps, "app") + " on " + terminal.Count(len(remaining), "worker")
}
