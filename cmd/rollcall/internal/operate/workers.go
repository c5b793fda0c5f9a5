package operate

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Workers lists the fleet.
type Workers struct {
	Authorities []string `arg:"" optional:"" name:"authority" help:"Show these workers in full."`

	Status      []cli.Word `sep:"," enum:"alive,lost,terminated" placeholder:"STATUS" group:"Filters" help:"Any of ${enum}."`
	Source      []cli.Word `sep:"," enum:"${sources}" placeholder:"SOURCE" group:"Filters" help:"Any of ${enum}."`
	AppProtocol []cli.Word `sep:"," enum:"http,grpc,h2,http2,tcp,preopen,vnc,rdp,unknown" placeholder:"PROTOCOL" group:"Filters" help:"Any of ${enum}."`
	Mode        []cli.Word `sep:"," enum:"port,wildcard,wildcard_domain,unknown" placeholder:"MODE" group:"Filters" help:"Any of ${enum}."`
	Traffic     []cli.Word `sep:"," enum:"interactive,inference,unknown" placeholder:"KIND" group:"Filters" help:"Any of ${enum}."`
	Search      string     `placeholder:"TEXT" group:"Filters" help:"Part of an authority or hostname."`
	Cordoned    *bool      `group:"Filters" help:"Cordoned; =false for the rest."`
	CanTakeApp  *bool      `group:"Filters" help:"Able to take a new app; =false for the rest."`
	DirectOnly  *bool      `group:"Filters" help:"Dependent on direct registration; =false for the rest."`

	LostUnexpectedly *bool `group:"Filters" help:"LOST with no sign of a planned stop; =false for the rest."`
	Archived         *bool `group:"Filters" help:"Archived; =false for the rest, which is all that a table shows by default."`
	Selectors

	Connection
}

func (c *Workers) Run(ctx context.Context, out io.Writer) error {
	draw := drawFleet
	if len(c.Authorities) > 0 {
		draw = drawInFull
	} else if c.Archived == nil && !c.JSON() {
		c.Archived = new(false)
	}
	return show(&c.Connection, out, func(api *client.Client) ([]client.Worker, error) {
		workers, err := api.Workers(ctx, &client.WorkerFilter{
			Authority: c.Authorities, Status: enums(c.Status), Source: enums(c.Source),
			Protocol: enums(c.AppProtocol), FrontendMode: enums(c.Mode), Traffic: enums(c.Traffic),
			Search: &c.Search, Cordoned: c.Cordoned, CanTakeApp: c.CanTakeApp, DirectOnly: c.DirectOnly,
			LostUnexpectedly: c.LostUnexpectedly, Archived: c.Archived, Label: c.Selector, Version: c.WorkerVersion,
		})
		if err == nil && len(workers) == 0 && len(c.Authorities) > 0 {
			err = noSuchWorker(c.Authorities...)
		}
		return workers, err
	}, draw)
}

func noSuchWorker(authorities ...string) error {
	return fmt.Errorf("no worker matches %s; `rollcall doctor AUTHORITY` looks for the cause", domain.Excerpt(strings.Join(authorities, " ")))
}

func drawFleet(t terminal.Table, workers []client.Worker) {
	t.Row("AUTHORITY", "STATUS", "FOR", "ADDRESS", "PROTOCOL", "FRONTEND", "SLOTS", "NODES", "SOURCES", "NOTES", "VERSION", "LABELS")
	for _, w := range workers {
		since := ""
		if w.StatusChangedAt != nil {
			since = terminal.Span(time.Since(*w.StatusChangedAt))
		}
		t.Row(w.Authority, w.Status, since, address(w), lower(w.Protocol), frontend(w), slots(w), w.Nodes, lower(w.DiscoverySources...), notes(w),
			orZero(w.Version), labels(w))
	}
}

func drawInFull(t terminal.Table, workers []client.Worker) {
	now := time.Now()
	for i, w := range workers {
		if i > 0 {
			t.Row()
		}
		t.Row("Authority", w.Authority)
		t.Row("Status", w.Status+", changed "+ago(w.StatusChangedAt, now))
		t.Row("Why", w.StatusExplanation)
		if w.Cordon != nil {
			t.Row("Cordon", cordon(*w.Cordon))
		}
		if w.Archived {
			t.Row("Archived", "until it is ALIVE again")
		}
		t.Row("Version", orZero(w.Version))
		t.Row("Labels", labels(w))
		t.Row("Address", address(w))
		t.Row("Protocol", fmt.Sprintf("%s (TLS: listens %t, advertises %t)", lower(w.Protocol), w.TLSListen, w.TLSAdvertised))
		t.Row("Frontend", frontend(w))
		t.Row("Slots", slots(w))
		t.Row("Traffic", lower(w.AcceptedTraffics...))
		for _, filter := range w.AppFilters {
			t.Row("App filter", filter.Key+"="+filter.Value)
		}
		if w.FilteredAppsOnly {
			t.Row("Takes", "only the apps that match a filter")
		}
		t.Row("Row id", w.RowID)
		t.Row("Created", w.CreatedAt.Local().Format(time.RFC3339))
		t.Row("Last seen", ago(w.LastSeenAt, now))
		for _, instance := range w.Instances {
			t.Row("Instance", fmt.Sprintf("%s in %s, version %q, heard %s",
				instance.InstanceID, lower(instance.Source), orZero(instance.Version), ago(instance.LastHeartbeatAt, now)))
		}
		for _, warning := range w.Warnings {
			t.Row("Warning", warning.Message)
		}
	}
}

func address(w client.Worker) string { return net.JoinHostPort(w.Hostname, strconv.Itoa(w.APIPort)) }

func frontend(w client.Worker) string {
	if w.PortRange != nil {
		return fmt.Sprintf("%d-%d", w.PortRange.Start, w.PortRange.End)
	}
	if w.WildcardDomain == nil {
		return "-"
	}
	name := "*." + strings.TrimLeft(*w.WildcardDomain, "*.")
	if w.WildcardTrafficPort != nil {
		name += ":" + strconv.Itoa(*w.WildcardTrafficPort)
	}
	return name
}

func slots(w client.Worker) string {
	if w.AvailableSlots == nil {
		return fmt.Sprintf("%d/unlimited", w.OccupiedSlots)
	}
	return fmt.Sprintf("%d/%d", w.OccupiedSlots, *w.AvailableSlots)
}

func labels(w client.Worker) string {
	pairs := make([]string, len(w.Labels))
	for i, label := range w.Labels {
		pairs[i] = label.Key + "=" + label.Value
	}
	return strings.Join(pairs, ",")
}

func cordon(c client.Cordon) string {
	text := c.Reason
	if c.ExpiresAt != nil {
		text += " (until " + c.ExpiresAt.Local().Format(time.RFC3339) + ")"
	}
	return text + by(c.Actor)
}

func by(actor *string) string {
	if actor == nil {
		return ""
	}
	return ", by " + *actor
}

func notes(w client.Worker) string {
	var words []string
	note := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	reason := orZero(w.StatusReason)
	note(w.LostUnexpectedly, "unexpected")
	note(w.Status == string(domain.Lost) && reason != "" && reason != string(domain.Mirrored), reason)
	note(w.Cordoned, "cordoned")
	note(w.Archived, "archived")
	note(w.Held, "held")
	note(w.Mirrored, "mirrored")
	for _, warning := range w.Warnings {
		words = append(words, warning.Code)
	}
	return lower(words...)
}
