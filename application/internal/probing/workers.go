package probing

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
)

// worker is what is known of one authority.
type worker struct {
	// stored is nil until the database has the worker, and while nothing of it can be probed.
	stored *domain.Worker
	// aliveSince is when it last turned ALIVE.
	aliveSince time.Time
	// heard has, by id, the instances that keep no keepalive, and [liveness.BackendAI].
	heard   map[string]*liveness.Heartbeats
	targets []*target
}

func (p *Prober) workerLocked(authority string) *worker {
	w := p.workers[authority]
	if w == nil {
		w = &worker{heard: map[string]*liveness.Heartbeats{}}
		p.workers[authority] = w
	}
	return w
}

// keepFollowing keeps a copy of the workers, from the database and then from the log.
func (p *Prober) keepFollowing(ctx context.Context) {
	outage := pace.Outage{Log: p.Log, Task: "load the workers to probe"}
	pace.Every(ctx, time.Second, func() { outage.Note(ctx, p.follow(ctx, func() { outage.Note(ctx, nil) })) })
}

func (p *Prober) follow(ctx context.Context, loaded func()) error {
	subscription, err := p.Feed.Subscribe(ctx, domain.Cursor{})
	if err != nil {
		return err
	}
	defer subscription.Close()
	for query, more := (domain.WorkerQuery{Limit: domain.MaxPageSize}), true; more; {
		page, err := p.Database.Workers(ctx, query)
		if err != nil {
			return err
		}
		for _, w := range page.Workers {
			p.update(&w)
			query.After = new(w.SortKey())
		}
		more = page.More
	}
	for loaded(); ; {
		changes, err := subscription.Next(ctx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			p.update(change.Worker)
		}
	}
}

func (p *Prober) update(stored *domain.Worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.workerLocked(stored.Authority)
	switch w.stored = stored; {
	case stored.Status == domain.Alive:
		w.aliveSince = stored.StatusChangedAt
	case stored.Status == domain.Terminated || len(stored.Instances) == 0:
		w.stored = nil
	}
	p.retargetLocked(w)
}

// address is a worker's instances at one URL.
type address struct {
	host string
	// startedAt is as in [liveness.Target.Follow].
	startedAt map[string]time.Time
	probed    bool
}

// addresses returns those that are to be probed, by URL.
func (w *worker) addresses(shared bool) map[string]*address {
	if w.stored == nil {
		return nil
	}
	addresses := map[string]*address{}
	add := func(spec *domain.Spec, id string, startedAt time.Time, probed bool) {
		url := spec.APIURL()
		a := addresses[url]
		if a == nil {
			a = &address{host: domain.CanonicalHost(spec.Hostname), startedAt: map[string]time.Time{}, probed: len(w.storedProbe(url).Ended) > 0}
		}
		// A return to ALIVE may have cancelled a verdict, so it is a new start for all.
		if startedAt.Before(w.aliveSince) {
			startedAt = w.aliveSince
		}
		addresses[url], a.startedAt[id], a.probed = a, startedAt, a.probed || probed
	}
	for i := range w.stored.Instances {
		instance := &w.stored.Instances[i]
		add(&instance.Spec, instance.InstanceID, instance.FirstSeenAt, w.heard[instance.InstanceID] != nil)
	}
	if shared && (w.stored.Mirrored || w.heard[liveness.BackendAI] != nil) {
		add(&w.stored.Spec, liveness.BackendAI, w.aliveSince, true)
	}
	maps.DeleteFunc(addresses, func(_ string, a *address) bool { return !a.probed })
	return addresses
}

func (w *worker) storedProbe(url string) domain.Probe {
	if i := slices.IndexFunc(w.stored.Probes, func(p domain.Probe) bool { return p.URL == url }); i >= 0 {
		return w.stored.Probes[i]
	}
	return domain.Probe{URL: url}
}

// retargetLocked must follow every change to what is stored of a worker, or to who is heard.
func (p *Prober) retargetLocked(w *worker) {
	addresses, now := w.addresses(p.BackendAI != nil), time.Now()
	w.targets = slices.DeleteFunc(w.targets, func(t *target) bool {
		if addresses[t.url] == nil {
			p.dropLocked(w, t)
		}
		return addresses[t.url] == nil
	})
	for url, a := range addresses {
		stored := w.storedProbe(url)
		i := slices.IndexFunc(w.targets, func(t *target) bool { return t.url == url })
		if i < 0 {
			t := &target{Target: liveness.NewTarget(stored, p.Timeout, now), authority: w.stored.Authority, url: url, host: a.host}
			i, w.targets, p.fresh, p.targets[t] = len(w.targets), append(w.targets, t), append(p.fresh, t), struct{}{}
			p.unstarted.Raise()
		}
		ended := stored.Ended
		if w.stored.Status != domain.Alive {
			ended = append(slices.Clip(ended), liveness.BackendAI)
		}
		w.targets[i].Follow(a.startedAt, ended, now)
	}
	p.passHeartbeatsLocked(w, now)
}

func (p *Prober) dropLocked(w *worker, t *target) {
	if delete(p.targets, t); t.stop != nil {
		t.stop()
	}
	// Nobody would take its warning back.
	if report, _ := t.Report(time.Now()); report.Problem != "" && w.stored != nil {
		p.Queue.Probed(t.authority, domain.ProbeReport{Probe: domain.Probe{URL: t.url}})
	}
}
