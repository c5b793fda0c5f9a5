package operate

import (
	"context"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/domain"
)

// isExcuse reports whether the event says that an unexpected loss was a planned stop.
func isExcuse(e client.Event) bool {
	return e.Kind == string(domain.InstancesEvent) && strings.HasPrefix(orZero(e.Note), domain.ExcuseNote)
}

// addsExcuses reports whether to show excuses although their kind is not selected: a table
// without them would show a clean stop as a crash. JSON has only the kinds that were asked for.
func (e Events) addsExcuses(c *Connection) bool {
	kinds := enums(e.Kind)
	return !c.JSON() && slices.Contains(kinds, string(domain.StatusEvent)) && !slices.Contains(kinds, string(domain.InstancesEvent))
}

// withExcuses takes and returns events oldest first.
func withExcuses(ctx context.Context, api *client.Client, events []client.Event, authorities []string) ([]client.Event, error) {
	first := slices.IndexFunc(events, func(e client.Event) bool { return e.LostUnexpectedly })
	if first < 0 {
		return events, nil
	}
	later, err := api.History(ctx, &client.WorkerEventFilter{
		Authority: authorities, Kind: []string{string(domain.InstancesEvent)}, Status: []string{string(domain.Lost)}, Since: &events[first].OccurredAt,
	}, 0)
	events = append(events, slices.DeleteFunc(later, func(e client.Event) bool { return !isExcuse(e) })...)
	slices.SortStableFunc(events, func(a, b client.Event) int { return a.OccurredAt.Compare(b.OccurredAt) })
	return events, err
}
