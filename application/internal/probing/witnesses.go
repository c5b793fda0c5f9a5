package probing

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
)

const (
	// maxWitnesses is how many other hosts are dialled after a refusal.
	maxWitnesses = 3
	// witnessTimeout is below the time at which a kernel repeats a lost SYN.
	witnessTimeout = 900 * time.Millisecond
	// witnessRest bounds the rate of their dials while the whole fleet refuses.
	witnessRest = 25 * time.Millisecond
	// countEvery bounds what it costs to count the silent hosts.
	countEvery = 100 * time.Millisecond
)

// witness is another host's address, and whether a dial of it was accepted.
type witness struct {
	url, host string
	accepted  bool
}

// keepWitnessing dials other hosts after refusals. Those that gather share a round.
func (p *Prober) keepWitnessing(ctx context.Context) {
	for pace.Sleep(ctx, witnessRest) {
		select {
		case <-ctx.Done():
		case <-p.refusals:
			p.askWitnesses(ctx)
		}
	}
}

func (p *Prober) askWitnesses(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	p.mu.Lock()
	refused, witnesses := p.refused, p.chooseWitnessesLocked()
	p.refused = map[*target]struct{}{}
	// tellLocked does not wait for the last dial, which may be of a dead host.
	tellLocked := func() {
		for t := range refused {
			if t.Witnessed(testimony(witnesses, t.host)); !t.AwaitsWitnesses() {
				delete(refused, t)
				p.judgeLocked(t, time.Now())
			}
		}
		if len(refused) == 0 {
			cancel()
		}
	}
	tellLocked()
	p.mu.Unlock()

	var dials sync.WaitGroup
	for _, w := range witnesses {
		dials.Go(func() {
			if p.Prober.Dial(ctx, w.url) == nil {
				p.mu.Lock()
				defer p.mu.Unlock()
				w.accepted = true
				tellLocked()
			}
		})
	}
	dials.Wait()
}

// testimony counts the witnesses on other hosts, and those of them that have accepted.
func testimony(witnesses []*witness, host string) (dialled, accepted int) {
	for _, w := range witnesses {
		if w.host == host || dialled == maxWitnesses {
			continue
		}
		if dialled++; w.accepted {
			accepted++
		}
	}
	return dialled, accepted
}

// chooseWitnessesLocked picks one more than is needed, since a host is no witness of
// itself. Hosts whose last check passed come first.
func (p *Prober) chooseWitnessesLocked() []*witness {
	now, answering, failing := time.Now(), map[string]*witness{}, map[string]*witness{}
	for t := range p.targets { // in random order
		switch {
		case !t.Witness(now):
		case t.FailingFor(now) == 0:
			answering[t.host] = &witness{url: t.url, host: t.host}
		case len(failing) <= 2*maxWitnesses:
			failing[t.host] = &witness{url: t.url, host: t.host}
		}
		if len(answering) > maxWitnesses {
			break
		}
	}
	maps.DeleteFunc(failing, func(host string, _ *witness) bool { return answering[host] != nil })
	witnesses := slices.AppendSeq(slices.Collect(maps.Values(answering)), maps.Values(failing))
	return witnesses[:min(len(witnesses), maxWitnesses+1)]
}

// countSilenceLocked holds the silent targets if most hosts are. Where the interval is long, a
// host that has not been asked lately counts as neither silent nor answering.
func (p *Prober) countSilenceLocked(now time.Time) {
	if now.Sub(p.countedAt) < min(countEvery, p.Timeout/8) {
		return
	}
	p.countedAt = now
	silentAfter, answeringFor := p.intervalLocked()+p.Timeout/2, p.Timeout*5/6
	var silent []*target
	hosts, answering := map[string]bool{}, map[string]bool{}
	for t := range p.targets {
		switch {
		case !t.Witness(now):
		case t.SilentFor(now) > silentAfter:
			silent, hosts[t.host] = append(silent, t), true
		case t.SilentFor(now) < answeringFor:
			hosts[t.host], answering[t.host] = true, true
		}
	}
	var silence liveness.Silence
	for host := range hosts {
		silence.Add(!answering[host])
	}
	if silence.Together() {
		for _, t := range silent {
			t.Hold()
		}
	}
}
