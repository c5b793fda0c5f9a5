package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	fleetGroup = domain.DefaultServiceGroup
	// floorGroup takes the floor's writes, which the coordinator must not see.
	floorGroup = "floor"
	longTTL    = time.Hour
)

// store is a discovery store, with the raw operations that the floor is
// made of. Worker n is recordOf(n).
type store interface {
	URL() string
	announcer(group string) ports.Announcer
	// load writes workers from..to-1 into the fleet's group, in bulk.
	load(from, to int)
	// beat writes what a heartbeat of worker n changes.
	beat(n int)
	// readAll reads the fleet's group in bulk, and decodes nothing.
	readAll() (records int)
	// join and leave are the least that writes, or removes, worker n in the
	// floor's group and tells a watcher.
	join(n int)
	leave(n int)
	// watchFloor calls noticed for each change in the floor's group.
	watchFloor(ctx context.Context, noticed func())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func authorityOf(n int) string { return fmt.Sprintf("worker-%08d", n) }

func instanceOf(n int) string { return uuid.NewSHA1(uuid.Nil, []byte(authorityOf(n))).String() }

func recordOf(n int) domain.Record {
	host := authorityOf(n) + ".proxy.example.com"
	return domain.Record{
		InstanceID: instanceOf(n), Authority: authorityOf(n), Version: "26.8.0", PrometheusAddress: host + ":10201", RegisteredAt: time.Now(),
		Spec: domain.Spec{
			Hostname: host, APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
			PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive, domain.Inference},
		},
	}
}

// template is worker 0's record as the announcer wrote it: names and values in turn.
type template []string

func (t template) of(n int) []string {
	replacer := strings.NewReplacer(instanceOf(0), instanceOf(n), authorityOf(0), authorityOf(n))
	fields := make([]string, len(t))
	for i, text := range t {
		fields[i] = replacer.Replace(text)
	}
	return fields
}

// inParallel runs step for from..to-1, as many workers at once would.
func inParallel(t testing.TB, from, to int, step func(n int) error) {
	var group errgroup.Group
	group.SetLimit(64)
	for n := from; n < to; n++ {
		group.Go(func() error { return step(n) })
	}
	must(t, group.Wait())
}

func epochSeconds() string { return fmt.Sprintf("%.6f", float64(time.Now().UnixMicro())/1e6) }
