package domain

import (
	"slices"
	"time"
)

// Health says how far a view of the fleet can be trusted.
type Health string

// The degrees of health.
const (
	// Healthy means that the view is current.
	Healthy Health = "HEALTHY"
	// Degraded means that part of the view is stale or held, or that a sink is not getting its events.
	Degraded Health = "DEGRADED"
	// Unavailable means that the view is the last one known.
	Unavailable Health = "UNAVAILABLE"
)

// MaxListedRecords bounds the rejected records, the bare records and the held
// workers that a [Report] lists. Its counts include the rest.
const MaxListedRecords = 1000

// MaxPagedRecords bounds the rejected records, and the stale ones, that a [Report] holds in all.
const MaxPagedRecords = 10_000

// BackendStatus is the state of one registry, as the leader sees it.
type BackendStatus struct {
	Source Source
	// Address has no credentials.
	Address string
	Health  Health
	// Records counts all of the group's records, rejected and bare ones too.
	Records       int
	LastSuccessAt time.Time
	// LastError is empty, and FailingSince zero, unless the backend fails now.
	LastError    string
	FailingSince time.Time
	// Hints names what speeds discovery up between listings; empty if nothing does.
	Hints string
	// HoldUntil and HoldReason are set while the registry is in doubt.
	HoldUntil  time.Time
	HoldReason string
}

// RejectedRecord is a record that cannot be used. It affects no other.
type RejectedRecord struct {
	Source Source
	Key    string
	// Authority and Field are empty where they are not known.
	Authority string
	Field     string
	// Reason is a whole sentence: the field, the cause and the fix.
	Reason string
	Fix    string
	Since  time.Time
}

// BareRecord is a stock Backend.AI record, which has no spec.
type BareRecord struct {
	Source    Source
	Key       string
	Authority string
	// Known means that its worker is in the fleet by other means, so that nothing is amiss.
	Known bool
}

// Advice says what to do so that the record's worker is discovered.
func (r BareRecord) Advice() string {
	if r.Known {
		return "nothing: its worker is in the fleet, and this record tells its version"
	}
	return "a stock Backend.AI worker announces no spec: run `rollcall worker --backendai-config FILE` beside it, if none runs yet"
}

// Report is the leader's account of discovery, which every coordinator serves.
type Report struct {
	ServiceGroup string
	Backends     []BackendStatus
	// Held lists the workers that are ALIVE only because a registry is in doubt, or most
	// of the fleet fell silent together.
	Held      []string
	HeldCount int
	// MoreHeld goes on where Held ends.
	MoreHeld      []string
	Rejected      []RejectedRecord
	RejectedCount int
	// MoreRejected goes on where Rejected ends.
	MoreRejected []RejectedRecord
	// Stale are well-formed, but have no TTL or lease and a heartbeat that has stopped.
	Stale      []RejectedRecord
	StaleCount int
	Bare       []BareRecord
	BareCount  int
	// WriteError says why changes cannot be saved now; empty if they can.
	WriteError string
	// Refresh is the latest refresh to have been served.
	Refresh RefreshOutcome
	// StaleReason says which of our own work fails or has stalled; empty if none.
	StaleReason string
	SinkErrors  []SinkError
	// PulseEvery is how often the leader shows that it works; zero if it does not.
	PulseEvery time.Duration
}

// IsHeld reports whether the worker is one of the held.
func (r *Report) IsHeld(authority string) bool {
	_, held := slices.BinarySearch(r.Held, authority)
	_, heldToo := slices.BinarySearch(r.MoreHeld, authority)
	return held || heldToo
}

// SinkError is an event that a sink is failing to take. All later ones wait behind it.
type SinkError struct {
	Sink  string
	Event Cursor
	Error string
	Since time.Time
}

// Tally counts what a listing changed.
type Tally struct {
	Added, Updated, Recovered, Lost int
}

// RefreshOutcome answers every refresh request up to Ticket.
type RefreshOutcome struct {
	Ticket int64
	Tally  Tally
	// Error is empty if every backend was listed and committed.
	Error string
	// ForcedBy and ForcedAt are those of the latest forced refresh, which may be an earlier one.
	// ForcedAt is on the database's clock.
	ForcedBy string
	ForcedAt time.Time
}

// WorkerCounts counts the fleet.
type WorkerCounts struct {
	Alive, Lost, Terminated int
	Cordoned                int
	// LostUnexpectedly is part of Lost, and leaves out the archived.
	LostUnexpectedly int
	// ArchivedLost and ArchivedTerminated are parts of Lost and of Terminated.
	ArchivedLost, ArchivedTerminated int
	// DirectOnly, DiscoveredOnly, Both and Mirrored split the ALIVE workers by
	// who vouches for them.
	DirectOnly, DiscoveredOnly, Both, Mirrored int
}

// DiscoveryStatus says whether the coordinator's view can be trusted now.
type DiscoveryStatus struct {
	Report
	Health Health
	Census WorkerCounts
	// LastSyncAt is the latest complete listing of any backend; zero before the first.
	LastSyncAt  time.Time
	DirectPhase DirectPhase
	// Leader reports whether the answering coordinator leads discovery.
	Leader bool
	// Attached means that the database is Backend.AI's, so that apps are known.
	Attached bool
	// DatabaseError is set while the database does not answer; the rest of the
	// status is then the last that was known.
	DatabaseError string
	// Now is the answering coordinator's clock.
	Now time.Time
}

// Assessed returns the status with Health and LastSyncAt worked out from the rest.
func (s DiscoveryStatus) Assessed() DiscoveryStatus {
	healthy, unavailable := 0, 0
	for _, backend := range s.Backends {
		s.LastSyncAt = latest(s.LastSyncAt, backend.LastSuccessAt)
		switch backend.Health {
		case Healthy:
			healthy++
		case Unavailable:
			unavailable++
		}
	}
	nobodyHasLed := s.ServiceGroup == ""
	switch {
	case s.DatabaseError != "" || unavailable > 0 && unavailable == len(s.Backends):
		s.Health = Unavailable
	case healthy < len(s.Backends) || s.HeldCount > 0 || s.WriteError != "" || s.StaleReason != "" || len(s.SinkErrors) > 0 || nobodyHasLed:
		s.Health = Degraded
	default:
		s.Health = Healthy
	}
	return s
}

// RegistryIdentity tells one life of a registry from another.
type RegistryIdentity struct {
	// Name changes when the registry, or one shard, may have lost records.
	Name string
	// Revision never falls within one life. It is zero where there is none.
	Revision int64
	// Evictions counts the keys, ours or others', that it has dropped for want of memory.
	Evictions int64
}

// BackendMemory is what one leader leaves the next about a backend.
type BackendMemory struct {
	Backend  string
	Identity RegistryIdentity
	// Failing means that an outage was under way.
	Failing bool
	// HoldUntil is on the database's clock, which all coordinators share.
	HoldUntil  time.Time
	HoldReason string
}

// StaleVerdict says that a record without a TTL or lease does not count for as
// long as its heartbeat stays Beat.
type StaleVerdict struct {
	Backend    string
	InstanceID string
	// Beat is the record's heartbeat, in microseconds on the worker's clock.
	Beat int64
}
