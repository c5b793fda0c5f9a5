package model

import "github.com/appproxy-discovery/rollcall/domain"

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
	PortRange                           *domain.PortRange
	WildcardDomain                      *string
	WildcardTrafficPort, AvailableSlots *int
}

func (Worker) IsNode() {}
