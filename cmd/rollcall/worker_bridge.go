package main

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/adapters/bridge"
	"github.com/appproxy-discovery/rollcall/adapters/healthcheck"
	"github.com/appproxy-discovery/rollcall/adapters/httpserver"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// minBridgeTimeout is how long Backend.AI's own coordinator waits for a heartbeat.
const minBridgeTimeout = 30 * time.Second

func (c *workerCommand) serveBridge(group *service.Group, files *cli.Files, announcing application.AnnouncerConfig, stock backendai.WorkerConfig, log *slog.Logger) error {
	_, port, err := net.SplitHostPort(c.Bridge)
	if err != nil {
		return &domain.FieldError{Field: "bridge", Problem: domain.Excerpt(c.Bridge) + " is not a host and port", Fix: "write it as 127.0.0.1:10199"}
	}
	if slices.ContainsFunc(c.Coordinator, c.isBridge) {
		return &domain.FieldError{Field: "coordinator", Problem: "names the bridge itself", Fix: "name the coordinator behind it"}
	}
	guard, err := access.New(access.Config{Secret: c.APISecret})
	if err != nil {
		return err
	}
	events, err := c.circuitEvents(group, files)
	if err != nil {
		return err
	}
	standIn, err := bridge.New(bridge.Config{
		Guard: guard, Coordinators: c.Coordinator, Secret: c.APISecret,
		// The port tells the bridges of one machine apart.
		StateFile:  filepath.Join(c.DataDir, "rollcall-bridge-"+port+".json"),
		MaxCopyAge: c.BridgeMaxAge,
		Silence:    cmp.Or(c.BridgeTimeout, max(minBridgeTimeout, 3*stock.HeartbeatPeriod)),
		Probe: func(spec domain.Spec) ports.Probe {
			return healthcheck.NewStatus(cmp.Or(stock.LocalURL, spec.APIURL()))
		},
		Events: events, Announcer: announcing, Log: log,
	})
	if err != nil {
		return err
	}
	if err := cli.Follow(files, "the bridge's api-secret", c.readSecret, standIn.SetSecret); err != nil {
		return err
	}
	server, err := httpserver.Listen(httpserver.Config{Listen: c.Bridge, Guard: guard, Log: log}, standIn)
	if fault, ok := errors.AsType[*domain.FieldError](err); ok && fault.Field == "listen" {
		fault.Field = "bridge"
	}
	if err != nil {
		return err
	}
	group.Go(standIn.Run)
	group.Go(server.Run)
	log.Info("the bridge is waiting for its worker", "coordinator_endpoint", server.URL())
	return nil
}

func (c *workerCommand) circuitEvents(group *service.Group, files *cli.Files) (all []ports.CircuitEvents, _ error) {
	urls, err := c.readEventURLs(files.AtStart())
	if err != nil {
		return nil, err
	}
	for _, address := range urls {
		events, err := redis.NewCircuitEvents(address)
		if err != nil {
			return nil, err
		}
		group.Close(events)
		all = append(all, events)
	}
	return all, cli.Follow(files, "the bridge's Redis", c.readEventURLs, func(urls []string) error { return discovery.SetURLs(all, urls) })
}

// isBridge reports whether coordinatorURL names our own listener. A loop through
// another name or a proxy is refused later, when a request returns to the bridge.
func (c *workerCommand) isBridge(coordinatorURL string) bool {
	host, port, err := net.SplitHostPort(c.Bridge)
	u, urlErr := url.Parse(coordinatorURL)
	if err != nil || urlErr != nil || u.Port() != port {
		return false
	}
	host, named := domain.CanonicalHost(host), domain.CanonicalHost(u.Hostname())
	local := func(host string) bool {
		ip := net.ParseIP(host)
		return host == "" || host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
	}
	return named == host || local(named) && local(host)
}
