package domain

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// maxDeparted bounds the goodbyes remembered for one worker. A record outlives
// its goodbye by one TTL at most, so only the latest few can matter.
const maxDeparted = 16

// Evidence is news of one worker's instances. Applying it twice changes nothing
// the second time, so a commit whose fate is unknown can be repeated.
type Evidence struct {
	// Seen are live; each replaces what its backend said of it before.
	Seen []Instance
	// Ended are no longer vouched for by one backend.
	Ended []Ending
	// Goodbyes end their instances in every backend.
	Goodbyes []Goodbye
}

// Ending is one backend's loss of one instance.
type Ending struct {
	Backend    string
	InstanceID string
	// Reason is [Missing] or [HeartbeatExpired].
	Reason Reason
	// Lapsed means that what went missing is its keepalive.
	Lapsed bool
}

// Goodbye is an instance's own word that it has stopped.
type Goodbye struct {
	Authority  string
	InstanceID string
	// Reason is empty for a plain goodbye: a stop that was meant. Otherwise the
	// announcer withdraws a worker that it saw fail, as [WithdrawalReason] lists.
	Reason Reason
}

// WithdrawalReason reads the reason of a goodbye: [Refused], [Unresponsive] or
// [Unhealthy], in any letter case. Any other word is a failure too, so it is Unhealthy.
func WithdrawalReason(text string) Reason {
	switch reason := Reason(strings.ToUpper(strings.TrimSpace(text))); reason {
	case "", Refused, Unresponsive:
		return reason
	default:
		return Unhealthy
	}
}

// cause is the piece of evidence that events are put down to.
type cause struct {
	reason Reason
	source Source
	// seen replaces the usual words for the reason.
	seen              string
	lapsed, withdrawn bool
	// outranksBackendAI means that the worker itself was seen to fail, which is
	// newer than its last heartbeat to Backend.AI.
	outranksBackendAI bool
}

// applied returns the worker with the evidence in its Instances, and the last
// arrival and departure that had an effect.
func (w Worker) applied(e Evidence, now time.Time) (next Worker, arrival, departure cause) {
	w.Instances = slices.Clone(w.Instances)
	end := func(why cause, ends func(Instance) bool) {
		w.Instances = slices.DeleteFunc(w.Instances, func(i Instance) bool {
			if !ends(i) {
				return false
			}
			departure, departure.source = why, i.Source
			w.LastSeenAt = latest(w.LastSeenAt, i.LastSeenAt)
			return true
		})
	}
	// A plain goodbye goes first, so that it is the reason where an instance has said both.
	for _, goodbye := range slices.SortedStableFunc(slices.Values(e.Goodbyes), func(a, b Goodbye) int { return cmp.Compare(a.Reason, b.Reason) }) {
		failed := goodbye.Reason != ""
		why := cause{reason: cmp.Or(goodbye.Reason, Unregistered), withdrawn: failed, outranksBackendAI: failed}
		end(why, func(i Instance) bool { return i.InstanceID == goodbye.InstanceID })
		w.DepartedIDs = withDeparted(w.DepartedIDs, goodbye.InstanceID)
	}
	if departure.reason == Unregistered {
		w.LastSeenAt = now
	}
	for _, ending := range e.Ended {
		why := cause{reason: ending.Reason, lapsed: ending.Lapsed}
		end(why, func(i Instance) bool { return i.Backend == ending.Backend && i.InstanceID == ending.InstanceID })
	}
	for _, seen := range inOrderOfRegistration(e.Seen) {
		if !slices.Contains(w.DepartedIDs, seen.InstanceID) {
			w.Instances = withInstance(w.Instances, seen, now)
			w.LastSeenAt = now
			arrival = cause{source: seen.Source}
		}
	}
	return w, arrival, departure
}

func withDeparted(ids []string, id string) []string {
	if namedByAddress(id) || slices.Contains(ids, id) {
		return ids
	}
	ids = append(slices.Clone(ids), id)
	return ids[max(0, len(ids)-maxDeparted):]
}

func inOrderOfRegistration(seen []Instance) []Instance {
	if len(seen) < 2 {
		return seen
	}
	return slices.SortedStableFunc(slices.Values(seen), func(a, b Instance) int {
		return cmp.Or(a.RegisteredAt.Compare(b.RegisteredAt), cmp.Compare(a.InstanceID, b.InstanceID))
	})
}

// withInstance keeps instances in the order in which their ids were first seen,
// which needs no clock. An old process that turns up in a second backend
// therefore never outranks a newer one.
func withInstance(instances []Instance, seen Instance, now time.Time) []Instance {
	seen.FirstSeenAt, seen.LastSeenAt, seen.Keepalive = now, now, 0
	place := len(instances)
	for i, known := range instances {
		if known.InstanceID != seen.InstanceID {
			continue
		}
		seen.FirstSeenAt = known.FirstSeenAt
		if known.Backend == seen.Backend {
			instances[i] = seen
			return instances
		}
		place = i + 1
	}
	return slices.Insert(instances, place, seen)
}
