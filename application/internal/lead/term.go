// Package lead is the work that one coordinator at a time does: discovery, probes,
// timeouts, repair, retention and delivery to sinks.
//
// A term starts from the database alone and keeps nothing that matters in
// memory, so it can end at any moment.
package lead

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/application/internal/commit"
	"github.com/appproxy-discovery/rollcall/application/internal/discovery"
	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/probing"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Config is what every term of one coordinator works with.
type Config struct {
	ServiceGroup                        string
	PollInterval, StaleAfter, LossGrace time.Duration
	DirectTimeout, Retention            time.Duration
	MaxRecords                          int
	// Prober is nil unless the leader probes.
	Prober                      ports.Prober
	ProbeInterval, ProbeTimeout time.Duration

	Database   ports.Database
	Backends   []*discovery.Backend
	Forwarders []*Forwarder
	Writer     *commit.Writer
	// DirectBeats saves this coordinator's direct heartbeats; timeouts are checked as often.
	DirectBeats *commit.Heartbeats
	Feed        *feed.Feed
	View        View
	Log         *slog.Logger
}

// View is the coordinator's own copy of the board and the report.
type View interface {
	// Board returns the latest board, and a channel that is closed at the next refresh request.
	Board() (ports.Board, <-chan struct{})
	// SetReport shows a report at once, ahead of the database. backlog counts the
	// workers with unsaved changes.
	SetReport(report domain.Report, backlog func() int)
}

type term struct {
	Config
	leadership ports.Leadership
	// clockAhead is how far the database's clock is ahead of ours.
	clockAhead time.Duration
	queue      *commit.Queue
	trackers   []*discovery.Tracker
	reporter   *reporter
	prober     *probing.Prober
	tasks      tasks
}

// Run leads until ctx or the leadership ends, and says why.
func Run(ctx context.Context, leadership ports.Leadership, config Config) error {
	saved, err := leadership.Inherit(ctx)
	if err != nil {
		return fmt.Errorf("load the last leader's state: %w", err)
	}
	clockAhead := time.Until(saved.Now)
	previous, err := config.Database.Report(ctx)
	if err != nil {
		return fmt.Errorf("load the last leader's report: %w", err)
	}
	board, err := config.Feed.CatchUp(ctx)
	if err != nil {
		return err
	}

	t := &term{Config: config, leadership: leadership, clockAhead: clockAhead}
	t.reporter = newReporter(t, previous.Refresh)
	t.queue = commit.NewQueue(config.Writer, leadership, t.reporter.stale.Raise)
	unconfigured, memo := t.compareWithConfig(&saved, board.Span.Head)
	if len(memo.Forget)+len(memo.Progress) > 0 {
		if err := leadership.Remember(ctx, memo); err != nil {
			return fmt.Errorf("save the new leader's state: %w", err)
		}
	}
	heartbeats := commit.NewHeartbeats(config.Database, max(config.PollInterval, time.Second), config.Log)
	bare := discovery.NewBareRecords(t.queue, t.reporter.stale.Raise)
	t.trackers = discovery.NewTrackers(slices.Concat(config.Backends, unconfigured), saved, discovery.Config{
		PollInterval: config.PollInterval, StaleAfter: config.StaleAfter, MaxRecords: config.MaxRecords,
		Queue: t.queue, Heartbeats: heartbeats, ClockAhead: clockAhead, Changed: t.reporter.stale.Raise,
		Listener: t.prepareProbes(saved.Probed), Bare: bare, ForcedAt: previous.Refresh.ForcedAt,
	})

	group, ctx := errgroup.WithContext(ctx)
	start := func(loop func(context.Context)) {
		group.Go(func() error { loop(ctx); return nil })
	}
	group.Go(func() error { return t.queue.Run(ctx) })
	group.Go(func() error {
		select {
		case <-leadership.Lost():
			return ports.ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	for _, backend := range unconfigured {
		start(backend.Run)
	}
	for _, tracker := range t.trackers {
		start(tracker.Run)
	}
	for _, forwarder := range config.Forwarders {
		from := saved.Progress[forwarder.Sink.Name()]
		start(func(ctx context.Context) { forwarder.run(ctx, t, from) })
	}
	start(heartbeats.Run)
	start(func(ctx context.Context) { bare.Run(ctx, config.Database, config.Feed, config.Log) })
	start(t.reporter.run)
	start(func(ctx context.Context) { t.serveRefreshes(ctx, previous.Refresh, board.ForceTicket) })
	start(t.keepTimingOut)
	start(t.keepRepairing)
	start(t.keepPruning)
	if config.Writer.Sharing != nil {
		start(t.keepSharing)
	}
	if t.prober != nil {
		start(t.prober.Run)
	}
	return group.Wait()
}

// prepareProbes returns nil for a leader that does not probe. That drops what earlier
// leaders' probes have shown, since it could never cancel their verdicts.
func (t *term) prepareProbes(probed []string) discovery.Listener {
	if t.Prober == nil {
		for _, authority := range probed {
			t.queue.Unprobed(authority)
		}
		return nil
	}
	config := probing.Config{
		Prober: t.Prober, Interval: t.ProbeInterval, Timeout: t.ProbeTimeout, PollInterval: t.PollInterval,
		Database: t.Database, Feed: t.Feed, Queue: t.queue, Changed: t.reporter.stale.Raise, Log: t.Log,
	}
	if t.Writer.Sharing != nil {
		config.BackendAI = t.Writer.Sharing.Liveness
	}
	t.prober = probing.New(config)
	return t.prober
}

// compareWithConfig returns stand-ins for the backends that are no longer configured
// but still have instances, and a memo that forgets the other such backends. A sink
// that is new, or whose place is in another log, starts at head, which comes before
// this term's first event.
func (t *term) compareWithConfig(saved *ports.LeaderState, head domain.Cursor) (unconfigured []*discovery.Backend, memo ports.Memo) {
	inUse := map[string]bool{}
	for _, backend := range t.Backends {
		inUse[backend.Name()] = true
	}
	for _, instance := range saved.Instances {
		if !inUse[instance.Backend] {
			inUse[instance.Backend] = true
			unconfigured = append(unconfigured, discovery.NewUnconfiguredBackend(instance.Backend, t.LossGrace, t.Log))
		}
	}
	for _, memory := range saved.Backends {
		if !inUse[memory.Backend] {
			memo.Forget = append(memo.Forget, memory.Backend)
		}
	}
	progress := map[string]domain.Cursor{}
	memo.Progress = map[string]domain.Cursor{}
	for _, forwarder := range t.Forwarders {
		name := forwarder.Sink.Name()
		if progress[name] = saved.Progress[name]; progress[name].Log != head.Log {
			progress[name], memo.Progress[name] = head, head
		}
	}
	saved.Progress = progress
	return unconfigured, memo
}
