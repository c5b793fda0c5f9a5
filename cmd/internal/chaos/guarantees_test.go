package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Each guarantee returns its breaches.
var guarantees = map[string]func(record) []string{
	"false LOST":    falseLosts,
	"missed":        missedEvents,
	"repeated":      repeatedEvents,
	"garbled":       garbledEvents,
	"broken log":    breaksInLog,
	"replay":        replayDifferences,
	"changed id":    changedIDs,
	"wrong status":  wrongStatuses,
	"late LOST":     lateLosts,
	"unnamed fault": unnamedTrouble,
	"late takeover": lateTakeover,
}

func falseLosts(r record) (breaches []string) {
	for _, e := range r.log {
		if diedAt := r.diedAt[e.authority]; e.loses() && (diedAt.IsZero() || e.at.Before(diedAt)) {
			breaches = append(breaches, fmt.Sprintf("%s as %s, %v after the fault's end", e.authority, e.reason, e.at.Sub(r.endedAt)))
		}
	}
	return breaches
}

func missedEvents(r record) (breaches []string) {
	for _, s := range r.streams {
		for _, e := range r.log {
			if e.seq > s.after && !slices.ContainsFunc(s.events, func(seen event) bool { return seen.seq == e.seq }) {
				breaches = append(breaches, fmt.Sprintf("%s never saw event %d", s.subscriber, e.seq))
			}
		}
	}
	return breaches
}

// repeatedEvents also finds those that come out of order.
func repeatedEvents(r record) (breaches []string) {
	for _, s := range r.streams {
		latest := s.after
		for _, e := range s.events {
			if e.seq <= latest {
				breaches = append(breaches, fmt.Sprintf("%s saw event %d after %d", s.subscriber, e.seq, latest))
			}
			latest = max(latest, e.seq)
		}
	}
	return breaches
}

func garbledEvents(r record) (breaches []string) {
	for _, s := range r.streams {
		for _, seen := range s.events {
			if !slices.ContainsFunc(r.log, func(e entry) bool { return e.event == seen }) {
				breaches = append(breaches, fmt.Sprintf("%s saw %v, which is not in the log", s.subscriber, seen))
			}
		}
	}
	return breaches
}

// breaksInLog finds gaps, and changes that were committed twice or not logged.
func breaksInLog(r record) (breaches []string) {
	statuses := map[string]string{}
	for i, e := range r.log {
		if e.seq != int64(i+1) || e.previous != statuses[e.authority] {
			breaches = append(breaches, fmt.Sprintf("entry %d is %v from %q, but the worker was %q", i+1, e.event, e.previous, statuses[e.authority]))
		}
		statuses[e.authority] = e.status
	}
	return breaches
}

func replayDifferences(r record) []string {
	replayed := map[string]row{}
	for _, e := range r.log {
		replayed[e.authority] = e.row
	}
	if !maps.Equal(replayed, r.after) {
		return []string{fmt.Sprintf("the log gives %v, but the table is %v", replayed, r.after)}
	}
	return nil
}

func changedIDs(r record) (breaches []string) {
	for authority, was := range r.before {
		if id := r.after[authority].id; id != was.id {
			breaches = append(breaches, fmt.Sprintf("%s was %s and is %s", authority, was.id, id))
		}
	}
	return breaches
}

func wrongStatuses(r record) (breaches []string) {
	for authority, diedAt := range r.diedAt {
		want := lost
		if diedAt.IsZero() {
			want = alive
		}
		if got := r.after[authority].status; got != want {
			breaches = append(breaches, fmt.Sprintf("%s is %q, want %s", authority, got, want))
		}
	}
	return breaches
}

func lateLosts(r record) (breaches []string) {
	for _, e := range r.log {
		if took := e.at.Sub(r.endedAt); e.loses() && r.lossLimit > 0 && took > r.lossLimit {
			breaches = append(breaches, fmt.Sprintf("%s, %v after the fault's end, want %v at most", e.authority, took, r.lossLimit))
		}
	}
	return breaches
}

func unnamedTrouble(r record) (breaches []string) {
	for _, s := range r.symptoms {
		if !s.shown {
			breaches = append(breaches, "discoveryStatus did not show "+s.want)
		}
	}
	return breaches
}

func lateTakeover(r record) []string {
	if r.takeoverLimit > 0 && r.takeover > r.takeoverLimit {
		return []string{fmt.Sprintf("took %v, want %v at most", r.takeover, r.takeoverLimit)}
	}
	return nil
}

func (e entry) loses() bool { return e.status == lost && e.previous != lost }

// convergence is the time from the fault's end to the last change of status.
func (r record) convergence() (took time.Duration) {
	for _, e := range r.log {
		if e.status != e.previous {
			took = max(took, e.at.Sub(r.endedAt))
		}
	}
	return took
}

// falseAlive is how long in all a dead worker was ALIVE.
type falseAlive struct {
	authority string
	lasted    time.Duration
}

func (f falseAlive) String() string { return fmt.Sprintf("%s %.1f s", f.authority, f.lasted.Seconds()) }

// falseAlives has one for each dead worker, shortest first.
func (r record) falseAlives() (all []falseAlive) {
	for authority, diedAt := range r.diedAt {
		if diedAt.IsZero() {
			continue
		}
		spell, since := falseAlive{authority: authority}, diedAt
		for _, e := range r.log {
			if e.authority == authority && e.at.After(diedAt) {
				if e.previous == alive {
					spell.lasted += e.at.Sub(since)
				}
				since = e.at
			}
		}
		if r.after[authority].status == alive {
			spell.lasted += r.readAt.Sub(since)
		}
		all = append(all, spell)
	}
	slices.SortFunc(all, func(a, b falseAlive) int { return cmp.Compare(a.lasted, b.lasted) })
	return all
}
