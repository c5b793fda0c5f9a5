package main

import (
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/adapters/healthcheck"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// healthFlags say how the worker is probed. A default tag would hide whether a flag was given.
type healthFlags struct {
	URL        string        `placeholder:"URL" group:"Health" help:"Announce only while this answers 2xx, such as http://127.0.0.1:10201/status."`
	Interval   time.Duration `placeholder:"1s" group:"Health" help:"Time between checks; the heartbeat, if that is shorter."`
	Timeout    time.Duration `placeholder:"3s" group:"Health" help:"How long the worker may take to answer."`
	Failures   int           `placeholder:"3" positive:"" group:"Health" help:"Failures in a row that withdraw the worker. Unless this is given, a refusal or a timeout does at once."`
	Successes  int           `placeholder:"1" positive:"" group:"Health" help:"Passes in a row that announce it."`
	CA         string        `placeholder:"FILE" group:"Health" help:"PEM authorities for --health-url, instead of the system's."`
	ServerName string        `placeholder:"NAME" group:"Health" help:"Name in the worker's certificate, if that is not the URL's host."`
}

func (f healthFlags) policy() application.HealthPolicy {
	return application.HealthPolicy{Interval: f.Interval, Timeout: f.Timeout, Failures: f.Failures, Successes: f.Successes}
}

// check returns nil without a URL. sidecar means that we stand beside a stock worker.
func (f healthFlags) check(sidecar bool, stock backendai.WorkerConfig, log *slog.Logger) (ports.HealthCheck, error) {
	verify := healthcheck.TLS{CAFile: f.CA, ServerName: f.ServerName}
	switch {
	case f.URL == "" && verify != healthcheck.TLS{}:
		return nil, &domain.FieldError{Field: "health-url", Problem: "is missing, but --health-ca or --health-server-name is set", Fix: "give it, or remove those"}
	case f.URL == "" && sidecar:
		log.Warn("without --health-url, this sidecar keeps a dead worker ALIVE", "fix", "add --health-url "+stock.LocalURL+"/status")
		fallthrough
	case f.URL == "":
		return nil, nil
	}
	if u, err := url.Parse(f.URL); err == nil && (strings.Contains(u.Path, "/health/livez") || strings.Contains(u.Path, "/health/readyz")) {
		log.Warn("on a stock worker this --health-url reports Redis, so one outage of Redis makes the whole fleet LOST", "fix", "use the path /status")
	}
	check, err := healthcheck.NewWithTLS(f.URL, verify)
	if err != nil {
		return nil, err
	}
	return check, nil
}
