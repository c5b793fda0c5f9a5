package domain

import (
	"slices"
	"sort"
	"time"
)

// Availability sums up a worker's statuses over a window.
type Availability struct {
	// From is later than asked if the worker is younger, or its history shorter.
	From, To time.Time
	// Periods cover the window without gaps, oldest first.
	Periods []Period
	// Uptime is the share of the window in which the worker was ALIVE, 0 to 1.
	Uptime float64
	// Flaps counts the changes from ALIVE to LOST.
	Flaps int
}

// Period is a stretch of time with one status.
type Period struct {
	Status Status
	// Reason is empty for a period that began before the window.
	Reason   Reason
	From, To time.Time
}

// AvailabilityOf works from all of the worker's status events since from, oldest first.
func AvailabilityOf(w Worker, events []Event, from, now time.Time) Availability {
	current := Period{Status: w.Status, From: from}
	if len(events) > 0 {
		current.Status = events[0].From
	}
	a := Availability{Periods: make([]Period, 0, len(events)+1)}
	closeAt := func(at time.Time) {
		// Events come from several coordinators, whose clocks may differ.
		current.To = latest(current.From, earliest(at, now))
		if current.Status != "" {
			a.Periods = append(a.Periods, current)
		}
	}
	for _, event := range events {
		closeAt(event.At)
		current = Period{Status: event.To, Reason: event.Reason, From: current.To}
		if event.From == Alive && event.To == Lost {
			a.Flaps++
		}
	}
	closeAt(now)

	a.From, a.To = now, now
	if len(a.Periods) > 0 {
		a.From = a.Periods[0].From
	}
	var alive time.Duration
	for _, period := range a.Periods {
		if period.Status == Alive {
			alive += period.To.Sub(period.From)
		}
	}
	if window := a.To.Sub(a.From); window > 0 {
		a.Uptime = float64(alive) / float64(window)
	} else if current.Status == Alive {
		a.Uptime = 1
	}
	return a
}

// AvailabilitySummary is an [Availability] without its periods.
type AvailabilitySummary struct {
	From, To time.Time
	Uptime   float64
	Flaps    int
}

// SummarySince sums up the part of the window from that moment on. It copies no period.
func (a Availability) SummarySince(from time.Time) AvailabilitySummary {
	if !from.After(a.From) || !from.Before(a.To) {
		return AvailabilitySummary{a.From, a.To, a.Uptime, a.Flaps}
	}
	summary, periods := AvailabilitySummary{From: from, To: a.To}, a.reaching(from)
	var alive time.Duration
	for i := range periods {
		if period := &periods[i]; period.Status == Alive {
			alive += period.To.Sub(latest(period.From, from))
			if i+1 < len(periods) && periods[i+1].Status == Lost {
				summary.Flaps++
			}
		}
	}
	summary.Uptime = float64(alive) / float64(a.To.Sub(from))
	return summary
}

// PeriodsSince returns the timeline from that moment on.
func (a Availability) PeriodsSince(from time.Time) []Period {
	periods := slices.Clone(a.reaching(from))
	if len(periods) > 0 && periods[0].From.Before(from) {
		periods[0].From, periods[0].Reason = from, ""
	}
	return periods
}

// reaching returns the periods that end at from or later.
func (a Availability) reaching(from time.Time) []Period {
	return a.Periods[sort.Search(len(a.Periods), func(i int) bool { return !a.Periods[i].To.Before(from) }):]
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
