package domain

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Page sizes, for workers and for events.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

// WorkerFilter selects the workers that meet every condition that is set. A
// list matches any one of its values, and an empty list sets no condition.
type WorkerFilter struct {
	IDs           []uuid.UUID
	Authorities   []string
	Statuses      []Status
	Sources       []Source
	Protocols     []Protocol
	FrontendModes []FrontendMode
	// Traffics is matched against the true spec, also under a cordon.
	Traffics []TrafficKind
	// Search is part of an authority or hostname, as [strings.ToLower] folds
	// them. No character in it is special.
	Search           string
	Cordoned         *bool
	CanTakeApp       *bool
	DirectOnly       *bool
	LostUnexpectedly *bool
	// Labels are matched as [ValuesByKey] says.
	Labels   []Label
	Versions []string
	Archived *bool
}

// Matches is the definition of the filter, which every database follows.
func (f WorkerFilter) Matches(w Worker) bool {
	search := strings.ToLower(f.Search)
	return anyOf(f.IDs, w.ID) && anyOf(f.Authorities, w.Authority) &&
		anyOf(f.Statuses, w.Status) && anyOf(f.Sources, w.Sources...) &&
		anyKindOf(f.Protocols, w.Spec.Protocol) && anyKindOf(f.FrontendModes, w.Spec.FrontendMode) &&
		anyKindOf(f.Traffics, w.Spec.AcceptedTraffics...) &&
		(strings.Contains(strings.ToLower(w.Authority), search) || strings.Contains(strings.ToLower(w.Spec.Hostname), search)) &&
		is(f.Cordoned, w.Cordon != nil) && is(f.CanTakeApp, w.CanTakeApp()) && is(f.DirectOnly, w.DirectOnly()) &&
		is(f.LostUnexpectedly, w.LostUnexpectedly()) &&
		w.hasLabels(f.Labels) && anyOf(f.Versions, w.Version) && is(f.Archived, w.Archived)
}

func anyOf[T comparable](wanted []T, values ...T) bool {
	return len(wanted) == 0 || slices.ContainsFunc(values, func(v T) bool { return slices.Contains(wanted, v) })
}

// anyKindOf is anyOf, where [Unknown] matches every value that is not known.
func anyKindOf[T interface {
	comparable
	OrUnknown() T
}](wanted []T, values ...T) bool {
	return anyOf(wanted, values...) || slices.ContainsFunc(values, func(v T) bool { return slices.Contains(wanted, v.OrUnknown()) })
}

func is(wanted *bool, value bool) bool { return wanted == nil || *wanted == value }

// OrderField is something that workers can be ordered by. Text is ordered by
// its bytes, whatever the database's locale.
type OrderField string

// The fields that workers can be ordered by.
const (
	ByAuthority       OrderField = "AUTHORITY"
	ByHostname        OrderField = "HOSTNAME"
	ByStatus          OrderField = "STATUS"
	ByStatusChangedAt OrderField = "STATUS_CHANGED_AT"
	ByOccupiedSlots   OrderField = "OCCUPIED_SLOTS"
	ByNodes           OrderField = "NODES"
	ByCreatedAt       OrderField = "CREATED_AT"
)

// Order is one key of an ordering.
type Order struct {
	Field      OrderField
	Descending bool
}

// SortKey is a place in any ordering of workers. It holds values, so paging
// from it skips nobody when the worker that it came from changes.
type SortKey struct {
	Authority       string
	Hostname        string
	Status          Status
	StatusChangedAt time.Time
	OccupiedSlots   int
	Nodes           int
	CreatedAt       time.Time
}

// SortKey returns the worker's place.
func (w Worker) SortKey() SortKey {
	return SortKey{w.Authority, w.Spec.Hostname, w.Status, w.StatusChangedAt, w.OccupiedSlots, w.Nodes, w.CreatedAt}
}

// WorkerQuery asks for one page of workers.
type WorkerQuery struct {
	Filter WorkerFilter
	// Order is completed by ascending authority.
	Order []Order
	// After and Before, where set, bound the page and are not in it.
	After, Before *SortKey
	// Offset skips workers, and Limit bounds those returned; zero returns none.
	Offset, Limit int
	// FromEnd counts Offset and Limit from the last worker. The page is still in Order.
	FromEnd bool
	// WithCount asks for [WorkerPage.Count], whose cost grows with the fleet.
	WithCount bool
}

// WorkerPage is read from one snapshot.
type WorkerPage struct {
	Workers []Worker
	// More reports that Limit cut the page short.
	More bool
	// Count is how many workers match the filter, whatever the paging.
	Count int
	// Cursor is followed by exactly the events that the page does not reflect.
	Cursor Cursor
}

// EventFilter selects the events that meet every condition that is set.
type EventFilter struct {
	Kinds       []EventKind
	Authorities []string
	// Statuses is matched against [Event.To].
	Statuses []Status
	Reasons  []Reason
	// Since is included, Until is not.
	Since, Until time.Time
}

// Matches is the definition of the filter, which every database follows.
func (f EventFilter) Matches(e Event) bool {
	return anyOf(f.Kinds, e.Kind) && anyOf(f.Authorities, e.Authority) &&
		anyOf(f.Statuses, e.To) && anyOf(f.Reasons, e.Reason) &&
		!e.At.Before(f.Since) && (f.Until.IsZero() || e.At.Before(f.Until))
}

// EventQuery asks for one page of the log.
type EventQuery struct {
	Filter EventFilter
	// After and Before, unless zero, bound the event numbers and are not in the page.
	After, Before int64
	// NewestFirst reverses the order, before Offset and Limit apply.
	NewestFirst   bool
	Offset, Limit int
	// WithCount asks for [EventPage.Count].
	WithCount bool
}

// EventPage is read from one snapshot.
type EventPage struct {
	Events []Event
	// More reports that Limit cut the page short.
	More bool
	// Count is how many kept events match the filter, whatever the paging.
	Count int
	Span  LogSpan
}
