package chaos

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

var (
	full     = flag.Bool("full", false, "try every fault on a whole fleet, and check how long things take")
	defaults = flag.Bool("defaults", false, "try every fault with default timings, and those that need hosts")
)

// form is the size and the pace of a trial.
type form struct {
	timing
	// announced and direct are how many workers of each kind start, or hosted, if
	// the rig has hosts.
	announced, direct, hosted int
	// outage is how long a fault lasts: long enough for every record or keepalive,
	// and every direct registration, to run out.
	outage time.Duration
	// After a fault, a false LOST can come for as long as aftermath, and the dead
	// must be LOST within lossLimit. Without them nothing is timed.
	aftermath, lossLimit time.Duration
	// atOnce is more trials than -parallel would allow, since a trial mostly waits.
	atOnce int64
}

func (f form) timed() bool { return f.lossLimit > 0 }

var (
	fullForm = form{
		timing: timing{2 * time.Second, 8 * time.Second, 8 * time.Second}, announced: 200, direct: 20,
		outage: 12 * time.Second, aftermath: 16 * time.Second, lossLimit: 16 * time.Second, atOnce: 3,
	}
	// The short form leaves a worker time to be starved by a loaded machine.
	shortForm = form{
		timing: timing{time.Second, 12 * time.Second, 10 * time.Second}, announced: 20, direct: 5,
		outage: 18 * time.Second, atOnce: 3,
	}
	// The default form outlasts the 30 s of a direct timeout, and of a hold for
	// keepalives. Its limit is the 90 s of a hold for records, and a listing.
	defaultForm = form{
		announced: 20, direct: 5, hosted: 3 * len(harness.Setups),
		outage: 40 * time.Second, aftermath: 35 * time.Second, lossLimit: 100 * time.Second, atOnce: 5,
	}
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	switch {
	case *defaults:
		runTrials(t, defaultForm, slices.Concat(faults, hostFaults))
	case *full:
		runTrials(t, fullForm, faults)
	default:
		runTrials(t, shortForm, slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.short }))
	}
}

// runTrials checks every guarantee under each fault, and prints a table.
func runTrials(t *testing.T, form form, faults []fault) {
	rows := make([]string, len(faults))
	turns := semaphore.NewWeighted(form.atOnce)
	var trials sync.WaitGroup
	for i, fault := range faults {
		if turns.Acquire(t.Context(), 1) != nil {
			break
		}
		trials.Go(func() {
			defer turns.Release(1)
			t.Run(fault.name, func(t *testing.T) {
				rows[i] = fault.name + "\tdid not finish\n"
				record := runTrial(t, form, fault)
				for name, check := range guarantees {
					for _, breach := range check(record) {
						t.Errorf("%s: %s", name, breach)
					}
				}
				t.Log("false ALIVE:", record.falseAlives())
				rows[i] = tableRow(fault.name, record, t.Failed())
			})
		})
	}
	trials.Wait()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "fault\tfalse LOSTs\tfalse ALIVE: median, longest\tmissed\trepeated\tconverged in\ttakeover\tverdict\n")
	for _, row := range rows {
		fmt.Fprint(table, row)
	}
	must(t, table.Flush())
}

func tableRow(name string, r record, failed bool) string {
	falseAlive, takeover, verdict := "", "", "ok"
	if spells := r.falseAlives(); len(spells) > 0 {
		longest := spells[len(spells)-1]
		falseAlive = fmt.Sprintf("%.1f s, %.1f s (%s)", spells[len(spells)/2].lasted.Seconds(), longest.lasted.Seconds(), longest.authority)
	}
	if r.takeover > 0 {
		takeover = fmt.Sprintf("%.1f s", r.takeover.Seconds())
	}
	if failed {
		verdict = "FAILED"
	}
	return fmt.Sprintf("%s\t%d\t%s\t%d\t%d\t%.1f s\t%s\t%s\n",
		name, len(falseLosts(r)), falseAlive, len(missedEvents(r)), len(repeatedEvents(r)), r.convergence().Seconds(), takeover, verdict)
}
