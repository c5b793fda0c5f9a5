// Package metrics shows a coordinator to Prometheus: its own figures, and its
// ALIVE workers as targets for HTTP service discovery.
//
// Figures are read at each scrape, and the series that name a worker are bounded, so
// their number does not grow with the fleet. While the database is down, what comes
// from it is left out and the rest is still served.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

// databaseTimeout is well inside Prometheus's default scrape timeout of 10 s.
const databaseTimeout = 5 * time.Second

// NewHandler serves the coordinator's metrics, with those of Go and the process.
func NewHandler(coordinator *application.Coordinator) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(coordinator), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// NewCollector is for a program that has a registry of its own.
func NewCollector(coordinator *application.Coordinator) prometheus.Collector {
	return collector{coordinator}
}

type collector struct{ coordinator *application.Coordinator }

// Describe sends nothing: which series exist depends on the coordinator's state.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), databaseTimeout)
	defer cancel()
	s := series(out)
	status := c.coordinator.Status(ctx)
	up := status.DatabaseError == "" && c.coordinator.Ready(ctx) == nil
	var capacity []domain.Capacity
	var troubled trouble
	if up {
		var capacityErr, troubleErr error
		capacity, capacityErr = c.coordinator.Capacity(ctx, domain.WorkerFilter{})
		troubled, troubleErr = c.trouble(ctx)
		up = !errors.Is(capacityErr, domain.ErrUnavailable) && troubleErr == nil
	}
	s.gauge("database_up", "Whether the database answers.", truth(up))
	s.process(c.coordinator.Stats())
	if up {
		s.fleet(status)
		s.capacity(capacity)
		s.trouble(troubled)
		for _, backend := range status.Backends {
			s.backend(backend)
		}
	}
}

// series sends metrics, whose labels are given as name, value, name, value….
type series chan<- prometheus.Metric

func (s series) gauge(name, help string, value float64, labels ...string) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s series) counter(name, help string, value uint64, labels ...string) {
	s.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (s series) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	pairs := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		pairs[labels[i]] = labels[i+1]
	}
	desc := prometheus.NewDesc("rollcall_"+name, help, nil, pairs)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func timestamp(at time.Time) float64 {
	if at.IsZero() {
		return 0
	}
	return float64(at.UnixMilli()) / 1000
}

// reasons are all shown from the start, so that rate() sees the first of each.
var reasons = []domain.Reason{
	domain.Discovered, domain.Registered, domain.Recovered, domain.Unregistered,
	domain.Missing, domain.HeartbeatExpired, domain.Refused, domain.Unresponsive, domain.Unhealthy,
	domain.Retired, domain.Mirrored,
}

// fleet is the same on every coordinator of one database.
func (s series) fleet(status domain.DiscoveryStatus) {
	counts := status.Census
	for _, health := range []domain.Health{domain.Healthy, domain.Degraded, domain.Unavailable} {
		s.gauge("discovery_health", "1 for the present health of discovery.", truth(status.Health == health), "health", string(health))
	}
	for name, count := range map[domain.Status]int{domain.Alive: counts.Alive, domain.Lost: counts.Lost, domain.Terminated: counts.Terminated} {
		s.gauge("workers", "Workers by status.", float64(count), "status", string(name))
	}
	for by, count := range map[string]int{"direct": counts.DirectOnly, "discovery": counts.DiscoveredOnly, "both": counts.Both, "mirrored": counts.Mirrored} {
		s.gauge("alive_workers", "ALIVE workers by what vouches for them.", float64(count), "evidence", by)
	}
	s.gauge("unexpectedly_lost_workers", "LOST workers with no sign of a planned stop, unless archived.", float64(counts.LostUnexpectedly))
	s.gauge("archived_workers", "LOST and TERMINATED workers that are archived.", float64(counts.ArchivedLost+counts.ArchivedTerminated))
	s.gauge("cordoned_workers", "Workers under a cordon.", float64(counts.Cordoned))
	s.gauge("held_workers", "Workers that stay ALIVE because a registry is in doubt, or most of the fleet fell silent together.", float64(status.HeldCount))
	s.gauge("rejected_records", "Records that cannot be used.", float64(status.RejectedCount))
	s.gauge("bare_records", "Records without a spec.", float64(status.BareCount))
	s.gauge("writes_failing", "Whether the leader cannot save changes.", truth(status.WriteError != ""))
	s.gauge("last_sync_timestamp_seconds", "When any backend was last polled with success; 0 if never.", timestamp(status.LastSyncAt))
}

func (s series) backend(b domain.BackendStatus) {
	labels := []string{"source", string(b.Source), "backend", b.Address}
	s.gauge("backend_up", "Whether the leader can read the backend.", truth(b.LastError == "" && b.Health != domain.Unavailable), labels...)
	s.gauge("backend_records", "Records of the service group in the backend.", float64(b.Records), labels...)
	s.gauge("backend_hints", "Whether changes are noticed between listings.", truth(b.Hints != ""), labels...)
	s.gauge("backend_holding", "Whether the backend is in doubt.", truth(!b.HoldUntil.IsZero()), labels...)
	s.gauge("backend_last_success_timestamp_seconds", "When the backend was last polled with success; 0 if never.", timestamp(b.LastSuccessAt), labels...)
}

// process is this coordinator's own.
func (s series) process(stats application.Stats) {
	s.gauge("leader", "Whether this coordinator leads discovery.", truth(stats.Leader))
	s.counter("commits_total", "Transactions on workers.", stats.Commits)
	s.counter("commit_failures_total", "Transactions on workers that failed.", stats.CommitFailures)
	s.gauge("pending_workers", "Workers whose changes wait to be committed.", float64(stats.PendingWorkers))
	s.gauge("last_event", "Number of the latest event.", float64(stats.LastEvent))
	s.gauge("event_lag_seconds", "How long the latest event took to reach this coordinator's subscribers.", stats.EventLag.Seconds())
	s.gauge("subscribers", "Readers of the event log, webhooks included.", float64(stats.Subscribers))
	for _, reason := range reasons {
		s.counter("status_changes_total", "Status changes that this coordinator committed.", stats.StatusChanges[reason], "reason", string(reason))
	}
	for _, b := range stats.Backends {
		labels := []string{"source", string(b.Source), "backend", b.Address}
		s.counter("listings_total", "Full listings.", b.Listings, labels...)
		s.counter("listing_failures_total", "Full listings that failed.", b.ListingFailures, labels...)
		s.counter("holds_total", "Times that the backend came into doubt.", b.Holds, labels...)
		s.gauge("last_listing_duration_seconds", "How long the latest complete listing took.", b.LastListing.Seconds(), labels...)
		s.counter("watch_checks_total", "Polls that found the watch current, and so needed no listing.", b.CatchUps, labels...)
		s.gauge("last_watch_check_duration_seconds", "How long the latest of those took.", b.LastCatchUp.Seconds(), labels...)
	}
	for _, sink := range stats.Sinks {
		s.gauge("webhook_backlog", "Events that the endpoint has yet to take.", float64(sink.Backlog), "webhook", sink.Name)
		s.counter("webhook_failures_total", "Deliveries that failed.", sink.Failures, "webhook", sink.Name)
	}
}
