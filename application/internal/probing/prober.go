// Package probing is the leader's probes of workers. It passes what it sees to the
// [liveness.Target] of each address, and queues what those report. It decides nothing.
package probing

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/commit"
	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// requestSpacing keeps the probes to 1,000 requests a second.
	requestSpacing = time.Millisecond
	// startsTogether groups the checks, since waking up costs more than a request.
	startsTogether = 25 * time.Millisecond
	// maxProblemRunes bounds the stored text of a failure.
	maxProblemRunes = 300
)

// Config is what the probes of one leadership work with.
type Config struct {
	Prober            ports.Prober
	Interval, Timeout time.Duration
	// PollInterval is how late a heartbeat in a registry may be noticed.
	PollInterval time.Duration
	Database     ports.Database
	// BackendAI is nil unless Backend.AI's coordinator writes the table too.
	BackendAI ports.BackendAILiveness
	Feed      *feed.Feed
	Queue     *commit.Queue
	// Changed is called when Held may have.
	Changed func()
	Log     *slog.Logger
}

// Prober has a goroutine for each address. It is safe for concurrent use.
type Prober struct {
	Config
	running sync.WaitGroup
	// unstarted is raised for new targets, and refusals for those that await witnesses.
	unstarted, refusals pace.Flag

	mu      sync.Mutex // guards the rest
	workers map[string]*worker
	targets map[*target]struct{}
	// fresh are the targets that have no goroutine yet.
	fresh []*target
	// refused are those that the next round of witnesses is for.
	refused map[*target]struct{}
	// heardAsOf is a time up to which every heartbeat has been read.
	heardAsOf time.Time
	countedAt time.Time
	held      []string
}

// target is one address: its state machine, and what it takes to drive that.
type target struct {
	*liveness.Target
	authority, url, host string
	// stop is nil until its goroutine has started.
	stop func()
}

// New returns a prober that has not started.
func New(config Config) *Prober {
	return &Prober{
		Config: config, unstarted: pace.NewFlag(), refusals: pace.NewFlag(),
		workers: map[string]*worker{}, targets: map[*target]struct{}{}, refused: map[*target]struct{}{},
	}
}

// Run probes until ctx ends.
func (p *Prober) Run(ctx context.Context) {
	defer p.running.Wait()
	p.running.Go(func() { p.keepFollowing(ctx) })
	p.running.Go(func() { p.keepListening(ctx) })
	p.running.Go(func() { p.keepWitnessing(ctx) })
	for next := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-p.unstarted:
			next = p.start(ctx, next)
		}
	}
}

// start gives the new targets their turns from next on, and returns the first free one.
func (p *Prober) start(ctx context.Context, next time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.fresh {
		if _, wanted := p.targets[t]; !wanted {
			continue
		}
		wait := max(time.Until(next), 0)
		next = time.Now().Add(wait + requestSpacing)
		var probing context.Context
		probing, t.stop = context.WithCancel(ctx)
		p.running.Go(func() {
			if pace.Sleep(probing, wait.Truncate(startsTogether)) {
				p.keepChecking(probing, t)
			}
		})
	}
	p.fresh = nil
	return next
}

func (p *Prober) keepChecking(ctx context.Context, t *target) {
	probe := p.Prober.Probe(t.url)
	defer probe.Close()
	var pacer pace.Prober
	for interval := p.Interval; ; {
		err := pacer.Next(ctx, probe, interval, p.Timeout)
		if ctx.Err() != nil {
			return
		}
		interval = p.checked(t, err)
	}
}

// checked observes a check, and returns the time until the next.
func (p *Prober) checked(t *target, err error) time.Duration {
	result, failure := liveness.Failed, ""
	switch {
	case err == nil:
		result = liveness.Answered
	case errors.Is(err, ports.ErrRefused):
		result = liveness.Refused
	case errors.Is(err, ports.ErrHung):
		result = liveness.Hung
	}
	if err != nil {
		failure = domain.Storable(err.Error(), maxProblemRunes)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	t.Checked(result, failure, now)
	if t.AwaitsWitnesses() {
		p.refused[t] = struct{}{}
		p.refusals.Raise()
	}
	p.judgeLocked(t, now)
	// An address that has long been failing is asked less often.
	return max(p.intervalLocked(), min(t.FailingFor(now)/10, liveness.MaxSilence))
}

func (p *Prober) intervalLocked() time.Duration {
	return max(p.Interval, time.Duration(len(p.targets))*requestSpacing)
}

// judgeLocked must follow every observation of a target.
func (p *Prober) judgeLocked(t *target, now time.Time) {
	if _, wanted := p.targets[t]; !wanted {
		return
	}
	if t.FailingFor(now) > 0 && t.Counts() {
		p.countSilenceLocked(now)
		t.Judge(p.heardAsOf, now)
	}
	report, changed := t.Report(now)
	if !changed {
		return
	}
	if report.Problem != "" {
		p.Log.Warn("a worker's probe fails, and decides nothing until it is answered", "authority", t.authority, "error", report.Problem)
	}
	p.Queue.Probed(t.authority, report)
}

// Held returns the workers whose verdicts are kept back.
func (p *Prober) Held() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held
}
