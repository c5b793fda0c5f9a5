package chaos

import (
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// onHosts puts the stores and the coordinators on a network, beside Python, and
// has the leader probe it. The trial's workers are then processes on its hosts.
func onHosts(stores ...func(*rig)) func(*rig) {
	return func(r *rig) {
		r.network = nettest.Start(r.t)
		r.ip = r.network.Hub()
		for _, start := range stores {
			start(r)
		}
		lastSeen := r.redis // Backend.AI has one Redis for everything
		if lastSeen == nil {
			lastSeen = redistest.Start(r.t)
		}
		r.python = harness.StartPython(r.t, r.ip, r.postgres.Database, lastSeen)
		r.flags = append([]string{"--probe", r.network.CIDR()}, r.python.Flags...)
	}
}

// joinHosts starts workers of each setup and store in turn, and waits until they
// are in their routine. Those that register directly do so with the follower.
func (tr *trial) joinHosts(count int, idleTimeout time.Duration) {
	leader, follower := tr.roles()
	site := harness.Site{Network: tr.network, Coordinators: []string{follower.URL, leader.URL}, Python: tr.python, IdleTimeout: idleTimeout}
	for i := range count {
		setup := harness.Setups[i%len(harness.Setups)]
		site.Registry = tr.storeURLs[i/len(harness.Setups)%len(tr.storeURLs)]
		authority := fmt.Sprint(setup, "-", len(tr.record.diedAt))
		tr.record.diedAt[authority] = time.Time{}
		tr.hosted[setup] = append(tr.hosted[setup], site.Start(tr.t, setup, authority))
	}
	for _, w := range tr.onAnyHost() {
		w.AwaitRoutine()
	}
}

func (tr *trial) onAnyHost() (workers []*harness.Worker) {
	for _, setup := range harness.Setups {
		workers = append(workers, tr.hosted[setup]...)
	}
	return workers
}

// crashHosted kills the oldest worker of each setup, and leaves its helper running.
func (tr *trial) crashHosted() {
	for setup, workers := range tr.hosted {
		tr.record.diedAt[workers[0].Authority] = time.Now()
		workers[0].Kill()
		tr.dead++
		tr.hosted[setup] = workers[1:]
	}
}
