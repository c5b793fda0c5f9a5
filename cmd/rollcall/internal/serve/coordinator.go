// Package serve holds the commands that run a coordinator, and wires it.
package serve

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"go.uber.org/fx"

	"github.com/appproxy-discovery/rollcall/adapters/bunstore"
	"github.com/appproxy-discovery/rollcall/adapters/healthcheck"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// noGrace stands for --loss-grace 0, which the application would take for its default.
const noGrace = 10 * time.Millisecond

// gcPercent suits a small live heap beside the garbage of each listing: at Go's
// default the collector takes a sixth of the coordinator's time.
const gcPercent = 200

// Coordinator is the command that runs a coordinator.
type Coordinator struct {
	Storage
	Settings
}

func (c *Coordinator) Run(ctx context.Context, log *slog.Logger, files *cli.Files) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	return service.Run(ctx, log, c.module(files))
}

// Check returns the error with which Run would refuse the flags. It connects to
// nothing and binds nothing, so it leaves the TLS files unread.
func (c *Coordinator) Check(ctx context.Context, files *cli.Files) error {
	done, cancel := context.WithCancel(ctx)
	cancel()
	return service.Run(done, slog.New(slog.DiscardHandler), c.parts(files), fx.Invoke(c.checkListeners))
}

// parts are the constructors, none of which does any I/O beyond reading files.
func (c *Coordinator) parts(files *cli.Files) fx.Option {
	return fx.Options(fx.Supply(files), fx.Provide(c.newStore, c.newRegistries, c.newLiveness, c.newSinks, c.newCoordinator, c.newGuard, c.newUpstream, c.newHandler))
}

func (c *Coordinator) module(files *cli.Files) fx.Option {
	return fx.Options(c.parts(files), fx.Provide(c.newServer), fx.Invoke(c.checkListeners, runCoordinator, runServer, c.runProfiler))
}

func (c *Coordinator) newStore(group *service.Group, files *cli.Files, log *slog.Logger) (*bunstore.Store, error) {
	store, err := bunstore.Open(bunstore.Config{URL: c.Database, Attach: c.Attach, Log: log})
	if err != nil {
		return nil, err
	}
	group.Close(store)
	return store, cli.Follow(files, "database", func(now cli.Flags) (string, error) { return now.Text("database") }, store.SetURL)
}

func (c *Coordinator) newRegistries(group *service.Group, files *cli.Files, log *slog.Logger) ([]ports.Registry, error) {
	registries, err := discovery.Registries(group, c.Discovery, c.ServiceGroup, log)
	if err != nil {
		return nil, err
	}
	return registries, cli.Follow(files, "discovery",
		func(now cli.Flags) ([]string, error) { return now.List("discovery") },
		func(urls []string) error { return discovery.SetURLs(registries, urls) })
}

func (c *Coordinator) newLiveness(group *service.Group, files *cli.Files) (ports.BackendAILiveness, error) {
	if c.BackendAIRedis == "" {
		return nil, nil
	}
	if !c.Attach {
		return nil, &domain.FieldError{Field: "backendai-redis", Problem: "has no effect without --attach", Fix: "add --attach, or remove it"}
	}
	liveness, err := redis.NewLiveness(c.BackendAIRedis)
	if err != nil {
		return nil, err
	}
	group.Close(liveness)
	return liveness, cli.Follow(files, "backendai-redis", func(now cli.Flags) (string, error) { return now.Text("backendai-redis") }, liveness.SetURL)
}

func (c *Coordinator) newCoordinator(
	store *bunstore.Store, registries []ports.Registry, liveness ports.BackendAILiveness, sinks []ports.Sink, log *slog.Logger,
) (*application.Coordinator, error) {
	phase, err := domain.ParseDirectPhase(c.DirectRegistration)
	if err != nil {
		return nil, err
	}
	var prober ports.Prober
	if len(c.Probe) > 0 {
		prober = healthcheck.NewProber(prefixesOf(c.Probe))
	}
	return application.NewCoordinator(application.CoordinatorConfig{
		Store: store, Registries: registries, ServiceGroup: c.ServiceGroup, Sinks: sinks,
		Attach: c.Attach, Liveness: liveness, Circuits: store,
		Prober: prober, ProbeInterval: c.ProbeInterval, ProbeTimeout: c.ProbeTimeout,
		PollInterval: c.PollInterval, StaleAfter: c.StaleAfter, LossGrace: max(c.LossGrace, noGrace),
		DirectTimeout: c.DirectTimeout, DirectPhase: phase,
		EventRetention: c.EventRetention, MaxRecords: c.MaxRecords, Log: log,
	})
}

func runCoordinator(group *service.Group, coordinator *application.Coordinator) {
	group.Go(coordinator.Run)
}
