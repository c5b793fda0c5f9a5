package model

import (
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Worker gets most of its fields from the domain's types: gqlgen binds a field of
// the schema to the field or method of the same name.
type Worker struct {
	*domain.Worker
	*domain.Spec
	Details Details

	// The domain lacks these, or has them in another form.
	ID, RowID         string
	StatusExplanation string
	Held, Cordoned    bool
	DiscoverySources  []domain.Source
	AppFilters        []domain.AppFilter
	Instances         []WorkerInstance

	// These are null where the domain has a zero, or no limit.
	Cordon                              *WorkerCordon
	Version                             *string
	LastSeenAt                          *time.Time
	PortRange                           *domain.PortRange
	WildcardDomain                      *string
	WildcardTrafficPort, AvailableSlots *int
}

func (Worker) IsNode() {}

// Labels is a method, so that only a query that selects them sorts them.
func (w Worker) Labels() []WorkerLabel { return LabelsOf(w.Worker.Labels) }

func LabelsOf(labels map[string]string) []WorkerLabel {
	sorted := make([]WorkerLabel, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		sorted = append(sorted, WorkerLabel{Key: key, Value: labels[key]})
	}
	return sorted
}
