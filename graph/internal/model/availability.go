package model

import "github.com/appproxy-discovery/rollcall/domain"

// WorkerAvailability is the latest part of Whole, whose periods are copied only if they are selected.
type WorkerAvailability struct {
	domain.AvailabilitySummary
	Whole domain.Availability
}

func (a *WorkerAvailability) Periods() []domain.Period { return a.Whole.PeriodsSince(a.From) }
