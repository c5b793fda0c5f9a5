package chaos

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

var full = flag.Bool("full", false, "try every fault on a whole fleet, and check how long things take")

// trialsAtOnce is more than -parallel would allow, since a trial mostly waits.
const trialsAtOnce = 3

// form is the size and the pace of a trial.
type form struct {
	timing
	// announced and direct are how many workers of each kind start.
	announced, direct int
	timed             bool
}

// outage is how long a fault lasts: long enough for every record and every direct
// registration to run out.
func (f form) outage() time.Duration { return f.ttl * 3 / 2 }

var (
	fullForm = form{timing{2 * time.Second, 8 * time.Second, 8 * time.Second}, 200, 20, true}
	// The short form leaves a worker time to be starved by a loaded machine.
	shortForm = form{timing{time.Second, 12 * time.Second, 10 * time.Second}, 20, 5, false}
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	form := shortForm
	if *full {
		form = fullForm
	}
	rows := make([]string, len(faults))
	turns := semaphore.NewWeighted(trialsAtOnce)
	var trials sync.WaitGroup
	for i, fault := range faults {
		if !*full && !fault.short || turns.Acquire(t.Context(), 1) != nil {
			continue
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
				rows[i] = tableRow(fault.name, record, t.Failed())
			})
		})
	}
	trials.Wait()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "fault\tfalse LOSTs\tmissed\trepeated\tconverged in\ttakeover\tverdict\n")
	for _, row := range rows {
		fmt.Fprint(table, row)
	}
	must(t, table.Flush())
}

func tableRow(name string, r record, failed bool) string {
	takeover, verdict := "", "ok"
	if r.takeover > 0 {
		takeover = fmt.Sprintf("%.1f s", r.takeover.Seconds())
	}
	if failed {
		verdict = "FAILED"
	}
	return fmt.Sprintf("%s\t%d\t%d\t%d\t%.1f s\t%s\t%s\n",
		name, len(falseLosts(r)), len(missedEvents(r)), len(repeatedEvents(r)), r.convergence().Seconds(), takeover, verdict)
}
