package serve

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/adapters/healthcheck"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
	"github.com/appproxy-discovery/rollcall/domain"
)

const maxDemoWorkers = 1000

// addDemoFleet announces workers through a real client of the registry. The first
// stays up. The others take turns to say goodbye, to crash and to hang.
func addDemoFleet(group *service.Group, url, serviceGroup string, size int) error {
	// The coordinator already logs each demo worker's changes.
	quiet := slog.New(slog.DiscardHandler)
	registries, err := discovery.Announcers(group, []string{url}, serviceGroup, quiet)
	if err != nil || size == 0 {
		return err
	}
	group.Go(func(ctx context.Context) error {
		fleet, ctx := errgroup.WithContext(ctx)
		for n := 1; n <= size; n++ {
			config := application.AnnouncerConfig{Record: demoRecord(n), Stores: registries, Heartbeat: 10 * time.Second, Log: quiet}
			switch {
			case n == 1:
				fleet.Go(func() error { return announce(ctx, config) })
			case n%3 == 0:
				fleet.Go(func() error { return failAndReturn(ctx, config, (*demoProxy).kill, 0) })
			case n%3 == 1:
				fleet.Go(func() error { return failAndReturn(ctx, config, (*demoProxy).hang, 4*time.Second) })
			default:
				fleet.Go(func() error { return comeAndGo(ctx, config) })
			}
		}
		return fleet.Wait()
	})
	return nil
}

func announce(ctx context.Context, config application.AnnouncerConfig) error {
	announcer, err := application.NewAnnouncer(config)
	if err != nil {
		return err
	}
	return announcer.Run(ctx)
}

func demoUptime() time.Duration   { return 4*time.Second + rand.N(4*time.Second) }
func demoDowntime() time.Duration { return 2*time.Second + rand.N(2*time.Second) }

// comeAndGo starts a worker and stops it cleanly, again and again.
func comeAndGo(ctx context.Context, config application.AnnouncerConfig) error {
	for ; ctx.Err() == nil; pause(ctx, demoDowntime()) {
		life, cancel := context.WithTimeout(ctx, demoUptime())
		err := announce(life, config)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// failAndReturn announces a proxy as a sidecar does, and makes it fail again and again.
// It stays down for longer than unnoticed, the time that its probe needs to see that.
func failAndReturn(ctx context.Context, config application.AnnouncerConfig, fail func(*demoProxy), unnoticed time.Duration) (err error) {
	proxy := &demoProxy{address: "127.0.0.1:0"}
	if err := proxy.start(); err != nil {
		return err
	}
	if config.Health, err = healthcheck.New("http://" + proxy.address + "/status"); err != nil {
		return err
	}
	var failing sync.WaitGroup
	defer failing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failing.Go(func() {
		for ctx.Err() == nil {
			pause(ctx, demoUptime())
			fail(proxy)
			pause(ctx, unnoticed+demoDowntime())
			if proxy.kill(); ctx.Err() == nil {
				_ = proxy.start() // if its port has been taken, it stays down until the next round
			}
		}
		proxy.kill()
	})
	return announce(ctx, config)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func demoRecord(n int) domain.Record {
	spec := domain.Spec{
		Hostname:         fmt.Sprintf("proxy-%d.example.com", n),
		APIPort:          10201,
		Protocol:         domain.HTTP,
		FrontendMode:     domain.PortMode,
		PortRange:        domain.PortRange{Start: 10205, End: 10300},
		AcceptedTraffics: []domain.TrafficKind{domain.Interactive, domain.Inference},
	}
	switch n % 4 {
	case 2:
		spec.FrontendMode, spec.WildcardDomain, spec.WildcardTrafficPort = domain.WildcardMode, fmt.Sprintf(".apps-%d.example.com", n), 443
		spec.TLSListen, spec.TLSAdvertised = true, true
	case 3:
		spec.Protocol, spec.AcceptedTraffics = domain.TCP, []domain.TrafficKind{domain.Interactive}
	case 0:
		spec.Protocol, spec.AcceptedTraffics = domain.HTTP2, []domain.TrafficKind{domain.Inference}
	}
	return domain.Record{Authority: fmt.Sprintf("demo-%d", n), Version: cli.Version(), Spec: spec.Normalized()}
}
