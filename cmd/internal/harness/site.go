package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
)

const (
	// APIPort is where a [Worker] answers, and StatusURL where its own host asks it.
	APIPort   = 10201
	StatusURL = "http://127.0.0.1:10201/status"

	bridgeAddr = "127.0.0.1:10199"
)

// Setup is a way in which a worker makes itself known.
type Setup string

const (
	// Sidecar is a worker that registers nowhere, and an announcer that probes it.
	Sidecar Setup = "sidecar"
	// Bridge is a stock worker that registers with a bridge.
	Bridge Setup = "bridge"
	// SidecarBesidePython is a stock worker that registers with [Python], and an announcer that probes it.
	SidecarBesidePython Setup = "sidecar-beside-python"
	// Announcer is an announcer alone, which stands for a worker that has one built in.
	Announcer Setup = "announcer"
	// StockBesidePython is a stock worker that registers with [Python].
	StockBesidePython Setup = "stock-beside-python"
	// StockDirect is a stock worker that registers with a coordinator.
	StockDirect Setup = "stock-direct"
)

// Setups lists every setup.
var Setups = []Setup{Sidecar, Bridge, SidecarBesidePython, Announcer, StockBesidePython, StockDirect}

// NeedsProbe reports whether the setup relies on the coordinator's --probe.
func (s Setup) NeedsProbe() bool { return s.NeedsPython() || s == StockDirect }

// NeedsPython reports whether the worker registers with [Python].
func (s Setup) NeedsPython() bool { return s == SidecarBesidePython || s == StockBesidePython }

// Site starts workers with default timings, each on a host of its own. Its URLs
// lead to the network's hub.
type Site struct {
	Network  *nettest.Network
	Registry string
	// Coordinators are the announcers' fallback. [StockDirect] uses the first.
	Coordinators []string
	Python       *Python
	// IdleTimeout is when a worker closes an idle connection; by default 30 s.
	IdleTimeout time.Duration
}

// Worker is what runs on one host. The embedded process is the worker itself.
type Worker struct {
	*adaptertest.Process
	Authority string
	Host      *nettest.Host
	// Helper is its sidecar or bridge, if it has one.
	Helper *adaptertest.Process

	helper adaptertest.Command
	// askers are the addresses that probe it.
	askers     []string
	heartbeats bool
}

// Start starts a worker, and waits for nothing.
func (s Site) Start(t testing.TB, setup Setup, authority string) *Worker {
	t.Helper()
	w := &Worker{Authority: authority, Host: s.Network.AddHost()}
	announcer := []string{"worker", "--discovery", s.Registry, "--api-secret", Secret}
	for _, url := range s.Coordinators {
		announcer = append(announcer, "--coordinator", url)
	}
	offer := []string{"--authority", authority, "--hostname", w.Host.IP, "--port-range", "10205-10300", "--accepted-traffics", "interactive"}
	sidecar := slices.Concat(announcer, offer, []string{"--health-url", StatusURL})

	var registersAt string
	var helper []string
	switch setup {
	case Announcer:
		w.Process = w.Host.Start(ThisBuild.command(t, nil, slices.Concat(announcer, offer)))
		return w
	case Sidecar:
		helper = sidecar
	case Bridge:
		registersAt, helper = "http://"+bridgeAddr, slices.Concat(announcer, []string{"--bridge", bridgeAddr})
	case SidecarBesidePython:
		registersAt, helper = s.Python.URL, slices.Concat(sidecar, []string{"--direct-registration", "never"})
	case StockBesidePython:
		registersAt = s.Python.URL
	case StockDirect:
		registersAt = s.Coordinators[0]
	}
	if helper != nil {
		w.helper = ThisBuild.command(t, nil, helper)
		w.StartHelper()
	}
	w.heartbeats, w.askers = registersAt != "", s.askers(setup, w.Host)
	w.Process = StartStockWorker(t, w.Host, "-authority", authority, "-coordinator", registersAt, "-idle-timeout", cmp.Or(s.IdleTimeout, 30*time.Second).String())
	return w
}

func (s Site) askers(setup Setup, host *nettest.Host) (askers []string) {
	switch setup {
	case Sidecar, SidecarBesidePython:
		askers = append(askers, "127.0.0.1")
	case Bridge:
		askers = append(askers, host.IP)
	}
	if setup.NeedsProbe() {
		askers = append(askers, s.Network.Hub())
	}
	return askers
}

// StartStockWorker starts the command in the folder stockworker, with more flags.
func StartStockWorker(t testing.TB, host *nettest.Host, flags ...string) *adaptertest.Process {
	t.Helper()
	path := Once(t, "stockworker", func(path string) error { return build(".", "cmd/internal/harness/stockworker", path) })
	return host.Start(adaptertest.Command{Path: path, Args: append([]string{"-secret", Secret, "-hostname", host.IP, "-port", strconv.Itoa(APIPort)}, flags...)})
}

// StartHelper starts the sidecar or bridge, in the same directory each time.
func (w *Worker) StartHelper() { w.Helper = w.Host.Start(w.helper) }

// AwaitRoutine waits until each probe has reached the worker, and its heartbeats,
// if it sends any, have shown their interval.
func (w *Worker) AwaitRoutine() {
	for _, asker := range w.askers {
		w.Await(fmt.Sprint(asker, " to probe ", w.Authority), func() bool { return strings.Contains(w.Stdout(), "asked by "+asker+"\n") })
	}
	w.Await("two heartbeats of "+w.Authority, func() bool { return !w.heartbeats || strings.Contains(w.Stdout(), "heartbeating") })
}

// Processes returns the helper, if there is one, and the worker.
func (w *Worker) Processes() []*adaptertest.Process {
	if w.Helper == nil {
		return []*adaptertest.Process{w.Process}
	}
	return []*adaptertest.Process{w.Helper, w.Process}
}

// KillHost ends the host's processes, after its link, so that no peer is told.
func (w *Worker) KillHost() {
	w.Host.Unplug()
	for _, process := range w.Processes() {
		process.Kill()
	}
}
