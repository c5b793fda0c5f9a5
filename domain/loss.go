package domain

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// A worker that is lost flapLosses times within flapWindow is flapping.
	flapLosses = 3
	flapWindow = 10 * time.Minute
	// stopExcusesFor spans Backend.AI's timeout, which follows a DELETE that left
	// nodes above zero.
	stopExcusesFor = 50 * time.Second
)

// ExcuseNote starts the note of the [InstancesEvent] which tells that a loss was meant.
const ExcuseNote = "the stop was meant: "

// Loss is the account of one change from ALIVE to LOST.
type Loss struct {
	At time.Time
	// Seen says what was seen and by whom, as a clause.
	Seen string
	// Excuse says why it is no surprise, as a clause; empty if nothing does.
	Excuse string
	// InstanceIDs are those whose goodbye, however late, would be an excuse.
	InstanceIDs []string
	// Withdrawn means that the worker's own announcer saw it fail.
	Withdrawn bool
}

// LostUnexpectedly reports whether the worker is LOST with no sign that this was meant.
func (w Worker) LostUnexpectedly() bool { return w.hasLoss() && w.Loss.Excuse == "" }

// hasLoss compares the times because a coordinator of release 1 changes a status
// and leaves the account as it was.
func (w Worker) hasLoss() bool {
	return w.Status == Lost && !w.Loss.At.IsZero() && w.Loss.At.Equal(w.StatusChangedAt)
}

// accounted returns the worker with its Loss, LostAt and StoppedAt up to date.
func (w Worker) accounted(stored Stored, goodbyes []Goodbye, why cause, setting Setting) Worker {
	before, now := stored.Worker, setting.Now
	// Backend.AI adds a node at each PUT and takes one at each DELETE.
	nodesAdded := 0
	if stored.Row != nil && before.Status != "" && (setting.Shared || before.Mirrored) {
		nodesAdded = stored.Row.Nodes - before.Nodes
	}
	if nodesAdded > 0 || w.Status == Alive && before.Status != Alive {
		w.StoppedAt = time.Time{}
	} else if nodesAdded < 0 {
		w.StoppedAt = now
	}

	const deregistered = "it deregistered from Backend.AI's coordinator"
	switch {
	case w.Status == Lost && before.Status == Alive:
		w.Loss = Loss{At: now, Seen: why.clause(), InstanceIDs: withIDsOf(nil, before.CurrentInstances()), Withdrawn: why.withdrawn}
		w.LostAt = append(slices.Clone(w.LostAt[max(0, len(w.LostAt)-flapLosses+1):]), now)
		switch {
		case why.reason == Unregistered:
			w.Loss.Excuse = "it was stopped"
		case now.Sub(w.StoppedAt) < stopExcusesFor:
			w.Loss.Excuse = deregistered
		case before.Cordon != nil && w.Cordon != nil:
			w.Loss.Excuse = "it was cordoned"
		case before.Mirrored && stored.Row == nil:
			w.Loss.Excuse = "its row was deleted"
		}
	case w.Status == Terminated || w.Status == Alive && !w.Mirrored:
		w.Loss = Loss{}
	case w.Loss.At.IsZero():
	case nodesAdded < 0:
		w.Loss.Excuse = cmp.Or(w.Loss.Excuse, deregistered)
	case slices.ContainsFunc(goodbyes, func(g Goodbye) bool { return g.Reason == "" && slices.Contains(w.Loss.InstanceIDs, g.InstanceID) }):
		w.Loss.Excuse = cmp.Or(w.Loss.Excuse, "its goodbye came afterwards")
	}
	return w
}

// clause says what was seen of a departure, and by whom.
func (c cause) clause() string {
	source := sourceList([]Source{c.source})
	switch {
	case c.seen != "":
		return c.seen
	case c.lapsed:
		return fmt.Sprintf("the leader saw its keepalive in %s lapse, so its announcer or its host died, hangs or is cut off", source)
	}
	return map[Reason]string{
		Unregistered:     "its last instance said goodbye",
		Refused:          "its announcer's probe was refused, so nothing listens on its port",
		Unresponsive:     "its announcer got no answer from it, so it hangs",
		Unhealthy:        "its announcer found it unhealthy",
		Missing:          fmt.Sprintf("the leader saw its record in %s expire or be deleted, so it crashed, hangs or is cut off", source),
		HeartbeatExpired: fmt.Sprintf("the leader saw its heartbeats in %s stop, so it crashed, hangs or is cut off", source),
		Mirrored:         "Backend.AI's coordinator, or whoever else owns the row, marked it LOST",
	}[c.reason]
}

func (l Loss) explain() string {
	ending := "Nothing says that this was meant."
	if l.Excuse != "" {
		ending = "This was expected: " + l.Excuse + "."
	}
	return fmt.Sprintf("At %s, %s. %s", clock(l.At), l.Seen, ending)
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Flapping returns the warning for a worker that keeps coming and going, if it is one.
func (w Worker) Flapping(now time.Time) (Warning, bool) {
	if len(w.LostAt) < flapLosses || now.Sub(w.LostAt[0]) > flapWindow || w.Status == Terminated {
		return Warning{}, false
	}
	return Warning{Code: Flapping, Message: fmt.Sprintf(
		"It has been lost %d times or more since %s. Its history has the reasons. Unless that was meant, cordon it until the cause is found.", flapLosses, clock(w.LostAt[0]),
	)}, true
}
