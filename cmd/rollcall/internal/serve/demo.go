package serve

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	maxDemoWorkers = 1000
	// crashTTL is short, so that a crashed demo worker is seen to be LOST.
	crashTTL = 3 * time.Second
)

// addDemoFleet announces workers through a real client of the registry. The first
// stays up. Of the others, every third crashes, and the rest say goodbye.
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
				config.Heartbeat, config.TTL = crashTTL/3, crashTTL
				fleet.Go(func() error { return comeAndGo(ctx, config, application.ErrHandOver, crashTTL) })
			default:
				fleet.Go(func() error { return comeAndGo(ctx, config, nil, 0) })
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

// comeAndGo starts a worker and stops it with cause, again and again. It stays down
// for longer than unnoticed, the time that the coordinator needs to see that.
func comeAndGo(ctx context.Context, config application.AnnouncerConfig, cause error, unnoticed time.Duration) error {
	for ctx.Err() == nil {
		life, cancel := context.WithTimeoutCause(ctx, 4*time.Second+rand.N(4*time.Second), cause)
		err := announce(life, config)
		cancel()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(unnoticed + 2*time.Second + rand.N(2*time.Second)):
		}
	}
	return nil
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
