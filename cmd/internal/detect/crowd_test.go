package detect

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// crowdHosts share a crowd of stock workers, each of which has a port.
	crowdHosts = 10
	// workersPerClient announce through one client.
	workersPerClient = 250
	// startPace keeps the announcers from renewing in step.
	startPace = time.Millisecond
)

// startStockCrowd has its workers heartbeat to Python.
func startStockCrowd(t testing.TB, postgres *pgtest.Server, size int, probed bool) subject {
	ctx, network, database := t.Context(), nettest.Start(t), postgres.NewDatabase(t)
	python := harness.StartPython(t, "", database, redistest.Start(t))
	var authorities []string
	var servers []*adaptertest.Process
	for range crowdHosts {
		host := network.AddHost()
		servers = append(servers, harness.StartStockWorker(t, host, "-ports", strconv.Itoa(size/crowdHosts)))
		for i := range size / crowdHosts {
			authority := fmt.Sprint("worker-", len(authorities))
			_, err := python.Register(ctx, authority, host.IP, harness.APIPort+i)
			must(t, err)
			authorities = append(authorities, authority)
		}
	}
	var beating sync.WaitGroup
	t.Cleanup(beating.Wait)
	beating.Go(func() {
		for ticks := time.Tick(heartbeatPeriod); ctx.Err() == nil; {
			if err := python.NoteSeen(ctx, authorities...); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
			select {
			case <-ctx.Done():
			case <-ticks:
			}
		}
	})
	if !probed {
		return startSubject(t, database, python.Flags...)
	}
	s := startSubject(t, database, append(python.Flags, "--probe", network.CIDR())...)
	for _, server := range servers {
		server.Await("every worker to be probed", func() bool { return strings.Count(server.Stdout(), "asked by") == size/crowdHosts })
	}
	return s
}

// startAnnouncerCrowd runs real announcers in this process. They heartbeat once an
// hour, so that no heartbeat's write falls in the window.
func startAnnouncerCrowd(t testing.TB, postgres *pgtest.Server, registry registry, size int, keepalive time.Duration) subject {
	url := registry.start(t, "")
	s := startSubject(t, postgres.NewDatabase(t), "--discovery", url)
	config := application.AnnouncerConfig{Heartbeat: time.Hour, Keepalive: keepalive, Log: slog.New(slog.DiscardHandler)}
	ctx, stop := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		stop(application.ErrHandOver)
		running.Wait()
	})
	pace := time.Tick(startPace)
	for i := range size {
		<-pace
		if i%workersPerClient == 0 {
			s.awaitAlive(i) // so that the starts do not outrun the registry
			config.Stores = []ports.Announcer{sharedAnnouncer(t, url, config.Log)}
		}
		config.Record = harness.SampleRecord(fmt.Sprint("worker-", i))
		announcer, err := application.NewAnnouncer(config)
		must(t, err)
		running.Go(func() {
			if err := announcer.Run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	return s
}

func sharedAnnouncer(t testing.TB, url string, log *slog.Logger) ports.Announcer {
	if strings.HasPrefix(url, "etcd") {
		announcer, err := etcd.NewAnnouncer(url, domain.DefaultServiceGroup, log)
		must(t, err)
		t.Cleanup(func() { announcer.Close() })
		return announcer
	}
	announcer, err := redis.NewAnnouncer(url, domain.DefaultServiceGroup, log)
	must(t, err)
	t.Cleanup(func() { announcer.Close() })
	return unmonitored{announcer}
}

// unmonitored saves Redis the connection that each worker would hold.
type unmonitored struct{ *redis.Announcer }

func (unmonitored) Monitor(ctx context.Context, _ func()) { <-ctx.Done() }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
