package domain

import (
	"cmp"
	"slices"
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
}

// Goodbye is an instance's own word that it has stopped.
type Goodbye struct {
	Authority  string
	InstanceID string
}

// cause is the piece of evidence that events are put down to.
type cause struct {
	reason Reason
	source Source
}

// applied returns the worker with the evidence in its Instances, and the last
// arrival and departure that had an effect.
func (w Worker) applied(e Evidence, now time.Time) (next Worker, arrival, departure cause) {
	w.Instances = slices.Clone(w.Instances)
	end := func(reason Reason, ends func(Instance) bool) {
		w.Instances = slices.DeleteFunc(w.Instances, func(i Instance) bool {
			if !ends(i) {
				return false
			}
			departure = cause{reason, i.Source}
			w.LastSeenAt = latest(w.LastSeenAt, i.LastSeenAt)
			return true
		})
	}
	for _, goodbye := range e.Goodbyes {
		end(Unregistered, func(i Instance) bool { return i.InstanceID == goodbye.InstanceID })
		w.DepartedIDs = withDeparted(w.DepartedIDs, goodbye.InstanceID)
	}
	if departure.reason == Unregistered {
		w.LastSeenAt = now
	}
	for _, ending := range e.Ended {
		end(ending.Reason, func(i Instance) bool { return i.Backend == ending.Backend && i.InstanceID == ending.InstanceID })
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
	seen.FirstSeenAt, seen.LastSeenAt = now, now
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
