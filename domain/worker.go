package domain

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// Worker is one member of the fleet, named by its unique authority.
type Worker struct {
	// ID never changes.
	ID        uuid.UUID
	Authority string

	Status Status
	// StatusReason and StatusChangedAt are those of the latest status event.
	StatusReason    Reason
	StatusChangedAt time.Time

	// Spec is the true one, also under a cordon.
	Spec Spec
	// Nodes is the largest count of live instances in any one source.
	Nodes int
	// Sources vouch for the worker now or, when none does, last did.
	Sources []Source
	// Instances are in the order in which we first saw their ids.
	Instances []Instance
	// LastSeenAt is the latest sign of life from any instance, present or past.
	// It is zero for a worker of which we have never held evidence.
	LastSeenAt time.Time

	// Labels are those of the newest instance, and stay when the last one has gone.
	Labels map[string]string
	// Version is the proxy's own, never its announcer's; empty if nothing has told it.
	Version string
	// Archived hides a worker that is not ALIVE from those who ask, until it is again.
	Archived bool
	// FormerDomain is zero unless its wildcard domain has changed.
	FormerDomain FormerDomain

	// Cordon is nil unless an operator has asked that it get no new apps.
	Cordon *Cordon
	// Mirrored means that the row is somebody else's, and we only report it.
	Mirrored bool
	// RetiredIDs are the instances that ran when the worker was retired.
	RetiredIDs []string
	// DepartedIDs are the latest instances to have said goodbye. A record that
	// outlives its goodbye does not count.
	DepartedIDs []string

	// Loss is the account of the latest loss, until an instance of ours is back.
	Loss Loss
	// LostAt has the times of the last few losses, oldest first.
	LostAt []time.Time
	// StoppedAt is when Backend.AI last took a DELETE of the worker, unless it has
	// started since.
	StoppedAt time.Time
	// Probes has an entry for each address that the leader has tried.
	Probes []Probe

	// OccupiedSlots and OtherFilters are written by Backend.AI or an operator,
	// never by us.
	OccupiedSlots int
	OtherFilters  []AppFilter

	CreatedAt time.Time
	// UpdatedAt is when the workers row was last written.
	UpdatedAt time.Time
}

// MaxCordonReason bounds a cordon's reason, in characters.
const MaxCordonReason = 1024

// Cordon keeps new apps off a worker that stays ALIVE.
type Cordon struct {
	Reason string
	At     time.Time
	// ExpiresAt is zero for a cordon that lasts until it is lifted.
	ExpiresAt time.Time
	// Actor is who set it; empty if that was not recorded.
	Actor string
}

// AppFilters returns the worker's own filters and those that others added.
func (w Worker) AppFilters() []AppFilter {
	if len(w.OtherFilters) == 0 {
		return w.Spec.AppFilters
	}
	return sortedFilters(slices.Concat(w.Spec.AppFilters, w.OtherFilters))
}

// CanTakeApp reports whether Backend.AI's placement could pick the worker.
func (w Worker) CanTakeApp() bool {
	slots := w.Spec.AvailableSlots()
	return w.Status == Alive && w.Cordon == nil && len(w.Spec.AcceptedTraffics) > 0 &&
		(slots == UnlimitedSlots || slots > w.OccupiedSlots)
}

// DirectOnly reports whether the worker would be LOST without direct registration.
func (w Worker) DirectOnly() bool {
	return w.Status == Alive && len(w.Sources) == 1 && w.Sources[0] == SourceDirect
}

// Disagreements names the spec fields on which the worker's instances differ.
func (w Worker) Disagreements() []string {
	var fields []string
	instances := w.CurrentInstances()
	for i := 1; i < len(instances); i++ {
		a, b := instances[i-1].Spec, instances[i].Spec
		if a.TraefikMarkerPath == "" || b.TraefikMarkerPath == "" {
			a.TraefikMarkerPath = b.TraefikMarkerPath
		}
		fields = append(fields, without(a.Diff(b), fields)...)
	}
	return fields
}

// Row is the part of Backend.AI's workers row, and of its filter rows, that we write.
type Row struct {
	Status         Status
	Nodes          int
	AvailableSlots int
	// Spec has no AcceptedTraffics under a cordon, and its AppFilters are only
	// the filter rows that we inserted.
	Spec Spec
}

// Diff names the columns in which other differs.
func (r Row) Diff(other Row) []string {
	columns := r.Spec.Diff(other.Spec)
	if r.Status != other.Status {
		columns = append(columns, "status")
	}
	if r.Nodes != other.Nodes {
		columns = append(columns, "nodes")
	}
	if r.AvailableSlots != other.AvailableSlots {
		columns = append(columns, "available_slots")
	}
	return columns
}

// Stored is all that a database holds under one authority.
type Stored struct {
	// Worker is as the last [Outcome] left it, with ID, CreatedAt, UpdatedAt,
	// OccupiedSlots and OtherFilters read from Backend.AI's tables where there
	// is a row. Its Status is empty if no outcome was ever saved, and its ID is
	// zero if there is no row either. Its Authority is always set.
	Worker Worker
	// Row is the workers row as it is now, whoever wrote it; nil if there is none.
	Row *Row
	// DirectSilence is, by instance id, how long ago each direct instance was last
	// heard, on the database's clock. A database that cannot tell leaves it nil.
	DirectSilence map[string]time.Duration
}
