package chaos

import (
	"flag"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

var steadyFor = flag.Duration("steady", 0, "how long to watch a healthy fleet on a busy machine")

const steadyWorkers = 200

func TestABusyMachineLosesNoWorker(t *testing.T) {
	if *steadyFor == 0 {
		t.Skip("only `make steady` runs this")
	}
	form := defaultForm
	form.hosted = steadyWorkers
	name := fmt.Sprintf("%d workers, %d busy cores, %v", steadyWorkers, runtime.NumCPU(), *steadyFor)
	runTrials(t, form, []fault{{name: name, store: onHosts(oneRedis, etcdOf(1)), inflict: occupyCores}})
}

// occupyCores ends with some crashes, which show that the coordinator still looks.
func occupyCores(tr *trial) {
	for range runtime.NumCPU() {
		adaptertest.StartProcess(tr.t, adaptertest.Command{Path: "sh", Args: []string{"-c", "while :; do :; done"}})
	}
	time.Sleep(*steadyFor)
	tr.churn()
}
