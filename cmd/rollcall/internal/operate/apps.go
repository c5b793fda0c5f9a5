package operate

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
)

// Apps lists the apps on a worker.
type Apps struct {
	Authority string `arg:"" help:"The worker."`
	Connection
}

func (c *Apps) Run(ctx context.Context, out io.Writer) error {
	return show(&c.Connection, out, func(api *client.Client) (*client.WorkerApps, error) {
		found, err := api.Apps(ctx, c.Authority)
		if err == nil && found == nil {
			return nil, noSuchWorker(c.Authority)
		}
		return found, err
	}, drawApps)
}

// drawApps puts each user's apps together.
func drawApps(t terminal.Table, w *client.WorkerApps) {
	switch {
	case w.Count == 0:
		t.Row(w.Authority + " has no apps")
		return
	case w.Apps == nil:
		t.Row(w.Authority + " has " + terminal.Count(w.Count, "app") + "; only an operator's token may list them")
		return
	}
	slices.SortStableFunc(w.Apps, func(a, b client.App) int { return strings.Compare(orZero(a.UserID), orZero(b.UserID)) })
	t.Row("USER", "APP", "KIND", "AT", "OPEN FOR", "SESSIONS", "MODEL SERVICE")
	for _, app := range w.Apps {
		at, age := orZero(app.Subdomain), ""
		if app.Port != nil {
			at = strconv.Itoa(*app.Port)
		}
		if app.Stranded {
			at += " (stranded)"
		}
		if app.CreatedAt != nil {
			age = terminal.Span(time.Since(*app.CreatedAt))
		}
		t.Row(orZero(app.UserID), orZero(app.App), lower(app.Kind), at, age, strings.Join(app.SessionIDs, ","), orZero(app.EndpointID))
	}
}
