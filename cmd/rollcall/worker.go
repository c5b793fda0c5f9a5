package main

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
)

// noKeepalive stands for --keepalive 0, which the application would take for its default.
const noKeepalive = -1

// workerCommand announces one proxy worker for as long as it runs.
type workerCommand struct {
	Offer offerFlags `embed:""`

	Discovery        []string       `placeholder:"URL" group:"Announcing" help:"Registry to announce in, such as redis://host:6379/0. Repeatable."`
	ServiceGroup     string         `default:"appproxy-worker" group:"Announcing" help:"Group to announce under."`
	Heartbeat        time.Duration  `placeholder:"60s" group:"Announcing" help:"Time between announcements; 10s with --bridge."`
	TTL              time.Duration  `placeholder:"DURATION" group:"Announcing" help:"How long a record outlives its last heartbeat; by default three heartbeats."`
	Keepalive        *time.Duration `placeholder:"1s" zero:"" group:"Announcing" help:"Time between renewals of the keepalive, by which a dead host is LOST in seconds. 0 for none, which is the default with --ttl."`
	KeepaliveTimeout time.Duration  `placeholder:"DURATION" group:"Announcing" help:"How long a keepalive outlives its last renewal; by default four keepalives."`

	Health healthFlags `embed:"" prefix:"health-"`

	Coordinator        []string `placeholder:"URL" group:"Direct registration" help:"Coordinator to register with. Repeatable; tried in order."`
	DirectRegistration string   `enum:"always,fallback,never" default:"fallback" group:"Direct registration" help:"One of ${enum}. A fallback lasts while discovery fails."`
	APISecret          string   `placeholder:"SECRET" group:"Direct registration" help:"The coordinator's API secret."`
	APISecretFile      string   `placeholder:"FILE" group:"Direct registration" help:"File that holds the API secret."`

	BackendAIConfig string        `name:"backendai-config" placeholder:"FILE" group:"Backend.AI" help:"A stock worker's TOML, for the spec, Redis, coordinator and secret. Flags override it."`
	Bridge          string        `placeholder:"ADDR" group:"Backend.AI" help:"Stand in for the coordinator to a stock worker, on this host and port."`
	BridgeMaxAge    time.Duration `default:"1h" group:"Backend.AI" help:"Age past which the bridge does not use its copy of the circuits."`
	BridgeTimeout   time.Duration `placeholder:"30s" group:"Backend.AI" help:"How long the bridged worker may send no heartbeat."`
	DataDir         string        `placeholder:"DIR" group:"Backend.AI" help:"Where the bridge keeps its state; by default the working directory."`
}

func (c *workerCommand) Run(ctx context.Context, log *slog.Logger, files *cli.Files) error {
	start := fx.Invoke(announceWorker)
	if c.Bridge != "" {
		start = fx.Invoke(c.serveBridge)
	}
	return service.Run(ctx, log, fx.Supply(files), fx.Provide(c.readStockConfig, c.announcerConfig), start)
}

func announceWorker(group *service.Group, files *cli.Files, config application.AnnouncerConfig) error {
	announcer, err := application.NewAnnouncer(config)
	if err != nil {
		return err
	}
	files.OnHangup(announcer.Reread)
	group.Go(announcer.Run)
	return nil
}

// readStockConfig reads the secret, and fills the flags that were not given
// from --backendai-config.
func (c *workerCommand) readStockConfig(files *cli.Files, log *slog.Logger) (stock backendai.WorkerConfig, err error) {
	if c.APISecret, err = files.AtStart().Token("api-secret"); err != nil || c.BackendAIConfig == "" {
		return stock, err
	}
	if stock, err = backendai.ReadWorkerConfig(c.BackendAIConfig); err != nil {
		return stock, err
	}
	// The warnings are about the address, which --hostname replaces unless there is a bridge.
	if c.Offer.Hostname == "" || c.Bridge != "" {
		for _, warning := range stock.Warnings {
			log.Warn("the worker's config needs attention", "key", warning.Field, "problem", warning.Problem, "fix", warning.Fix)
		}
	}
	c.APISecret = cmp.Or(c.APISecret, stock.APISecret)
	if len(c.Discovery) == 0 && stock.RedisURL != "" {
		c.Discovery = []string{stock.RedisURL}
	}
	if len(c.Coordinator) == 0 && stock.CoordinatorURL != "" && !c.isBridge(stock.CoordinatorURL) {
		c.Coordinator = []string{stock.CoordinatorURL}
	}
	return stock, nil
}

func (c *workerCommand) announcerConfig(group *service.Group, files *cli.Files, stock backendai.WorkerConfig, log *slog.Logger) (application.AnnouncerConfig, error) {
	config := application.AnnouncerConfig{
		Direct: application.DirectMode(c.DirectRegistration), Heartbeat: c.Heartbeat, TTL: c.TTL, KeepaliveTimeout: c.KeepaliveTimeout,
		HealthPolicy: c.Health.policy(), Log: log,
	}
	if c.Keepalive != nil {
		config.Keepalive = cmp.Or(*c.Keepalive, noKeepalive)
	}
	var err error
	if config.Record, err = c.Offer.record(stock.Record, c.Bridge != ""); err != nil {
		return config, err
	}
	if c.BackendAIConfig != "" && c.Bridge == "" {
		config.Reread = c.rereadRecord
	}
	if config.Stores, err = discovery.Announcers(group, c.Discovery, c.ServiceGroup, log); err != nil {
		return config, err
	}
	var registrars []*direct.Registrar
	for _, url := range c.Coordinator {
		registrar, err := direct.NewRegistrar(url, c.APISecret)
		if err != nil {
			return config, err
		}
		config.Coordinators, registrars = append(config.Coordinators, registrar), append(registrars, registrar)
	}
	if err := c.followCredentials(files, config.Stores, registrars); err != nil {
		return config, err
	}
	config.Health, err = c.Health.check(c.BackendAIConfig != "" && c.Bridge == "", stock, log)
	return config, err
}
