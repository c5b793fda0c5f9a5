package operate

import (
	"context"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/domain"
)

// isNotable reports whether an event of the kind INSTANCES says that an unexpected loss was a
// planned stop, or that a worker was archived.
func isNotable(e client.Event) bool {
	return strings.HasPrefix(orZero(e.Note), domain.ExcuseNote) || strings.HasPrefix(orZero(e.Note), domain.ArchiveNote)
}

// addsNotable reports whether to show those although their kind is not selected: a table
// without them would show a clean stop as a crash. JSON has only the kinds that were asked for.
func (e Events) addsNotable(c *Connection) bool {
	kinds := enums(e.Kind)
	return !c.JSON() && slices.Contains(kinds, string(domain.StatusEvent)) && !slices.Contains(kinds, string(domain.InstancesEvent))
}

// withNotable takes and returns events oldest first. It adds up to limit from the same span of time.
func withNotable(ctx context.Context, api *client.Client, events []client.Event, filter client.WorkerEventFilter, limit int) ([]client.Event, error) {
	filter.Kind, filter.Status = []string{string(domain.InstancesEvent)}, []string{string(domain.Lost), string(domain.Terminated)}
	if len(events) > 0 && len(events) == limit {
		filter.Since = &events[0].OccurredAt
	}
	more, err := api.History(ctx, &filter, limit)
	slices.Reverse(more)
	events = append(events, slices.DeleteFunc(more, func(e client.Event) bool { return !isNotable(e) })...)
	slices.SortStableFunc(events, func(a, b client.Event) int { return a.OccurredAt.Compare(b.OccurredAt) })
	return events, err
}
