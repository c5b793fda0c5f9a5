package application

import (
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Stats are one coordinator's own figures. Totals run from the start of the process.
type Stats struct {
	Leader   bool
	Backends []BackendStats
	// Commits and CommitFailures count transactions on workers.
	Commits, CommitFailures uint64
	// StatusChanges counts those that this coordinator committed.
	StatusChanges map[domain.Reason]uint64
	// PendingWorkers have changes that wait to be committed.
	PendingWorkers int
	// LastEvent is the number of the latest event, and EventLag is how long after
	// it occurred it reached this coordinator's subscribers.
	LastEvent int64
	EventLag  time.Duration
	// Subscribers includes change handlers and sinks.
	Subscribers int
	// Sinks is empty unless this coordinator leads.
	Sinks []SinkStats
}

// BackendStats are the figures of one registry.
type BackendStats struct {
	Source                    domain.Source
	Address                   string
	Listings, ListingFailures uint64
	// LastListing is how long the latest complete listing took.
	LastListing time.Duration
	// CatchUps counts the polls that only checked the watch, and LastCatchUp is how long
	// the latest took.
	CatchUps    uint64
	LastCatchUp time.Duration
	// Holds counts the times that the registry came into doubt.
	Holds uint64
}

// SinkStats are the figures of one sink.
type SinkStats struct {
	Name string
	// Backlog is the number of events that it has yet to take.
	Backlog  int64
	Failures uint64
}

// Stats does no I/O.
func (c *Coordinator) Stats() Stats {
	commits := c.writer.Counts()
	stats := Stats{
		Commits: commits.Commits, CommitFailures: commits.Failures, StatusChanges: commits.StatusChanges,
		LastEvent: c.feed.Head().Seq,
	}
	stats.PendingWorkers, stats.Leader = c.view.Backlog()
	stats.Subscribers, stats.EventLag = c.feed.Load()
	for i, backend := range c.backends {
		counts, registry := backend.Counts(), c.config.Registries[i]
		stats.Backends = append(stats.Backends, BackendStats{
			Source: registry.Source(), Address: registry.Address(), Listings: counts.Listings,
			ListingFailures: counts.ListingFailures, LastListing: counts.LastListing, Holds: counts.Holds,
			CatchUps: counts.CatchUps, LastCatchUp: counts.LastCatchUp,
		})
	}
	if !stats.Leader {
		return stats
	}
	for _, forwarder := range c.forwarders {
		stats.Sinks = append(stats.Sinks, SinkStats{
			Name: forwarder.Sink.Name(), Backlog: max(0, stats.LastEvent-forwarder.Position.Load()), Failures: forwarder.Failures.Load(),
		})
	}
	return stats
}
