package operate

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Status says whether the coordinator's view can be trusted.
type Status struct {
	Check bool `xor:"verdict" help:"Exit with status 1 unless discovery is HEALTHY."`
	Ready bool `xor:"verdict" argonly:"" help:"Print nothing, and exit with status 1 unless the coordinator can serve. It needs no token."`
	Connection
}

func (c *Status) Run(ctx context.Context, out io.Writer) error {
	if c.Ready {
		return c.askReady(ctx)
	}
	var health string
	err := show(&c.Connection, out, func(api *client.Client) (client.Status, error) {
		status, err := api.Status(ctx)
		health = status.Health
		return status, err
	}, drawStatus)
	if err == nil && c.Check && health != string(domain.Healthy) {
		return fmt.Errorf("discovery is %s", terminal.Safe(health))
	}
	return err
}

// askReady is the health check of an image that has no shell and no curl.
func (c *Status) askReady(ctx context.Context) error {
	api, err := c.Client()
	if err != nil {
		return err
	}
	if err := api.Ready(ctx); err != nil {
		return Advise(err)
	}
	return nil
}

// Refresh lists every backend now.
type Refresh struct {
	Force bool `help:"Also end a hold, so that missing workers become LOST at once."`
	Connection
}

func (c *Refresh) Run(ctx context.Context, out io.Writer) error {
	return show(&c.Connection, out,
		func(api *client.Client) (client.Refresh, error) { return api.Refresh(ctx, c.Force) },
		func(t terminal.Table, r client.Refresh) {
			t.Row("Refreshed", fmt.Sprintf("%d added, %d updated, %d recovered, %d lost", r.Added, r.Updated, r.Recovered, r.Lost))
			drawStatus(t, r.Status)
		})
}

// Skip lets a webhook go on without one event.
type Skip struct {
	Webhook string `arg:"" help:"The webhook, as the status names it."`
	Event   string `arg:"" help:"The event that it is failing to take."`
	Connection
}

func (c *Skip) Run(ctx context.Context, out io.Writer) error {
	return show(&c.Connection, out,
		func(api *client.Client) (client.Status, error) { return api.SkipWebhookEvent(ctx, c.Webhook, c.Event) },
		func(t terminal.Table, _ client.Status) { t.Row(c.Webhook + " goes on without the event " + c.Event) })
}

// WebhookAdvice says what is wrong with a webhook, and how to get past it.
func WebhookAdvice(e client.WebhookError, now time.Time) string {
	return fmt.Sprintf("failing for %s: %s. To go on without this event: `rollcall skip %s %s`",
		terminal.Span(now.Sub(e.Since)), e.Error, e.Webhook, e.EventCursor)
}

func drawStatus(t terminal.Table, s client.Status) {
	t.Row("Health", s.Health)
	if s.DatabaseError != nil {
		t.Row("Database", *s.DatabaseError)
	}
	if s.WriteError != nil {
		t.Row("Writes", *s.WriteError)
	}
	if s.StaleReason != nil {
		t.Row("Out of date", *s.StaleReason)
	}
	for _, e := range s.WebhookErrors {
		t.Row("Webhook", WebhookAdvice(e, s.ServerTime))
	}
	t.Row("Workers", fmt.Sprintf("%d alive, %d lost, %d terminated; %d cordoned, %d held",
		s.AliveWorkers, s.LostWorkers-s.ArchivedLostWorkers, s.TerminatedWorkers-s.ArchivedTerminatedWorkers, s.CordonedWorkers, s.HeldWorkers))
	if archived := s.ArchivedLostWorkers + s.ArchivedTerminatedWorkers; archived > 0 {
		t.Row("Archived", fmt.Sprintf("%d more; see `rollcall workers --archived`", archived))
	}
	if s.UnexpectedlyLostWorkers > 0 {
		t.Row("Lost unexpectedly", fmt.Sprintf("%d; see `rollcall workers --lost-unexpectedly`", s.UnexpectedlyLostWorkers))
	}
	t.Row("Service group", s.ServiceGroup)
	t.Row("Last sync", ago(s.LastSyncAt, s.ServerTime))
	t.Row("Leader", map[bool]string{true: "this coordinator", false: "not this coordinator"}[s.Leader])
	if forced := s.LastForcedRefresh; forced != nil {
		t.Row("Last forced refresh", ago(&forced.At, s.ServerTime)+by(forced.Actor))
	}
	// Workers that all register with Backend.AI's own coordinator have nothing to migrate from.
	if s.Migration.MirroredWorkers == 0 || s.Migration.MirroredWorkers < s.AliveWorkers {
		t.Row("Direct registration", migration(s.Migration))
	}

	if len(s.Backends) > 0 {
		t.Row()
		t.Row("BACKEND", "HEALTH", "RECORDS", "LISTED", "HINTS", "PROBLEM")
	}
	for _, b := range s.Backends {
		problem := orZero(b.LastError)
		if problem == "" && b.Hold != nil {
			problem = "holding for " + terminal.Span(b.Hold.Until.Sub(s.ServerTime)) + ": " + b.Hold.Reason
		}
		t.Row(b.Address, b.Health, b.Records, ago(b.LastSuccessAt, s.ServerTime), orZero(b.Hints), problem)
	}
	if s.RejectedRecordCount > 0 {
		t.Row()
		t.Row(fmt.Sprintf("REJECTED (%d)", s.RejectedRecordCount), "AUTHORITY", "REASON")
	}
	for _, r := range s.RejectedRecords {
		t.Row(r.Key, orZero(r.Authority), r.Reason)
	}
	for i, r := range s.BareRecords {
		if r.Known { // as are all that follow
			break
		}
		if i == 0 {
			t.Row()
			t.Row("BARE", "AUTHORITY", "ADVICE")
		}
		t.Row(r.Key, r.Authority, r.Advice)
	}
}

func migration(m client.Migration) string {
	text := fmt.Sprintf("%s, needed by %s", lower(m.Phase), terminal.Count(m.DirectOnlyWorkers, "worker"))
	if m.NextPhase != nil && m.NextPhaseSafe {
		text += "; it is safe to move to " + lower(*m.NextPhase)
	}
	return text
}
