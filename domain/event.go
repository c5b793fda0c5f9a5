package domain

import (
	"time"

	"github.com/google/uuid"
)

// EventKind says what an event is about.
type EventKind string

// The kinds of event.
const (
	// StatusEvent is a new worker, or one whose status changed.
	StatusEvent EventKind = "STATUS"
	// SpecEvent is a change to the spec of a known worker.
	SpecEvent EventKind = "SPEC"
	// CordonEvent is a cordon that was set, replaced, lifted or that expired.
	CordonEvent EventKind = "CORDON"
	// InstancesEvent is an instance that came or went and changed no status, or
	// word that a loss was meant, of a new version, or that the worker was archived.
	InstancesEvent EventKind = "INSTANCES"
)

// Reason says why a status changed.
type Reason string

// The reasons for a change of status.
const (
	// Discovered is a new worker found in a registry.
	Discovered Reason = "DISCOVERED"
	// Registered is a new worker that registered directly.
	Registered Reason = "REGISTERED"
	// Recovered is a known worker with a live instance again.
	Recovered Reason = "RECOVERED"
	// Unregistered is a goodbye from the last instance.
	Unregistered Reason = "UNREGISTERED"
	// Missing is the last record gone from its registry, by expiry or deletion, or its
	// keepalive lapsed.
	Missing Reason = "MISSING"
	// HeartbeatExpired is a direct instance, or a record with no TTL or lease,
	// whose heartbeats stopped.
	HeartbeatExpired Reason = "HEARTBEAT_EXPIRED"
	// Refused is an API port on which nothing listens: a crash, or the start of a stop.
	Refused Reason = "REFUSED"
	// Unresponsive is a probe that got no answer.
	Unresponsive Reason = "UNRESPONSIVE"
	// Unhealthy is a health check that kept failing.
	Unhealthy Reason = "UNHEALTHY"
	// Retired is an operator's decision.
	Retired Reason = "RETIRED"
	// Mirrored is a status that somebody else wrote.
	Mirrored Reason = "MIRRORED"
)

// Event is one durable entry of the log.
type Event struct {
	// Cursor is given by the database. Numbers follow commit order and have no gaps.
	Cursor    Cursor
	Kind      EventKind
	WorkerID  uuid.UUID
	Authority string
	// From is empty for a new worker. From and To are equal, and Reason is
	// empty, except in a [StatusEvent].
	From, To Status
	Reason   Reason
	// Source is that of the evidence behind the event, if there was any.
	Source Source
	// Fields names what a [SpecEvent] changed.
	Fields []string
	// Note says in words what a [CordonEvent] or an [InstancesEvent] did, and what was
	// seen of a worker that turned LOST.
	Note string
	// LostUnexpectedly is [Worker.LostUnexpectedly] just after the event.
	LostUnexpectedly bool
	At               time.Time
	// Actor is the operator who caused it; empty if none did.
	Actor string
}

// Change is an event with its worker, which is at least as new as the event.
// Changes are shared between subscribers: treat them as read-only.
type Change struct {
	Event
	Worker *Worker
}
