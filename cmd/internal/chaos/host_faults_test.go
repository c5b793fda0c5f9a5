package chaos

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// pause is how long something stays frozen or down, in the faults on hosts.
const pause = 10 * time.Second

var hostFaults = slices.Concat(
	[]fault{
		{name: "leader cut off, packets dropped", store: onHosts(oneRedis), inflict: cutOffLeader("drop")},
		{name: "leader cut off, rejected by TCP", store: onHosts(oneRedis), inflict: cutOffLeader("reject with tcp reset")},
		{name: "leader cut off, rejected by ICMP", store: onHosts(oneRedis), inflict: cutOffLeader("reject")},
	},
	onEachStore("workers cut off from the store", cutOffFromStore),
	onEachStore("store frozen", freezeStore),
	onEachStore("leader frozen", freezeIdleLeader),
	onEachStore("fleet frozen", freezeFleet),
	onEachStore("idle connections closed", closeIdleConnections),
	onEachStore("bridges restarted", restartBridges),
)

func onEachStore(name string, inflict func(*trial)) []fault {
	return []fault{
		{name: name + ", Redis", store: onHosts(oneRedis), inflict: inflict},
		{name: name + ", etcd", store: onHosts(etcdOf(1)), inflict: inflict},
	}
}

// cutOffLeader stops its probes and all requests to it. Workers still reach the
// store, the follower and Python.
func cutOffLeader(verdict string) func(*trial) {
	return func(tr *trial) {
		leader, _ := tr.roles()
		tr.network.Filter(
			fmt.Sprint("tcp dport ", harness.APIPort, " ", verdict),
			fmt.Sprint("tcp dport ", tr.portOf(leader.URL), " ", verdict))
		tr.endure()
		tr.network.Filter()
	}
}

// cutOffFromStore picks one worker of each setup that has a fallback.
func cutOffFromStore(tr *trial) {
	var cutOff []*harness.Worker
	var addresses []string
	for _, setup := range []harness.Setup{harness.Sidecar, harness.Bridge, harness.Announcer} {
		w := tr.hosted[setup][len(tr.hosted[setup])-1]
		cutOff, addresses = append(cutOff, w), append(addresses, w.Host.IP)
	}
	tr.network.Filter(fmt.Sprintf("ip saddr { %s } tcp dport %s drop", strings.Join(addresses, ", "), tr.portOf(tr.storeURLs[0])))
	tr.endure()
	for _, w := range cutOff {
		if sources := tr.coordinators[0].AwaitWorker(w.Authority, alive).DiscoverySources; !slices.Contains(sources, "DIRECT") {
			tr.t.Errorf("%s has the sources %v, want its fallback", w.Authority, sources)
		}
	}
	tr.network.Filter()
}

func (tr *trial) portOf(address string) string {
	u, err := url.Parse(address)
	must(tr.t, err)
	return u.Port()
}

type freezable interface {
	Pause()
	Resume()
}

func (tr *trial) freeze(processes ...freezable) {
	for _, process := range processes {
		process.Pause()
	}
	tr.churn()
	time.Sleep(pause)
	for _, process := range processes {
		process.Resume()
	}
}

func freezeStore(tr *trial) {
	if tr.redis != nil {
		tr.freeze(tr.redis)
	} else {
		tr.freeze(tr.etcd.Members[0])
	}
}

func freezeIdleLeader(tr *trial) {
	leader, _ := tr.roles()
	tr.freeze(leader)
}

func freezeFleet(tr *trial) {
	var processes []freezable
	for _, w := range tr.onAnyHost() {
		for _, process := range w.Processes() {
			processes = append(processes, process)
		}
	}
	tr.freeze(processes...)
}

// closeIdleConnections adds workers that hang up between two probes, and some that
// do so just as the next one comes. Redis, too, drops any client that idles.
func closeIdleConnections(tr *trial) {
	if tr.redis != nil {
		tr.redis.Do("CONFIG", "SET", "timeout", 1)
	}
	tr.joinHosts(len(harness.Setups), 200*time.Millisecond)
	tr.joinHosts(len(harness.Setups), time.Second)
	tr.endure()
}

func restartBridges(tr *trial) {
	bridged := tr.hosted[harness.Bridge]
	for _, w := range bridged {
		harness.Terminate(tr.t, w.Helper)
	}
	tr.churn()
	time.Sleep(pause)
	for _, w := range bridged {
		w.StartHelper()
	}
}
