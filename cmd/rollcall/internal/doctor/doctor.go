// Package doctor examines a deployment, and changes nothing in it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/operate"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/serve"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// usualHeartbeat is that of stock workers, and our default.
const usualHeartbeat = time.Minute

// Command takes a coordinator's flags, and a client's.
type Command struct {
	Authority string `arg:"" optional:"" help:"Also explain why this worker is not ALIVE."`
	operate.Connection
	serve.Storage
	serve.Settings
}

// exam is what has been learnt so far. Each check adds to it.
type exam struct {
	*Command
	report
	quiet   *slog.Logger
	closers []io.Closer

	registries []ports.Registry
	surveys    []application.RegistrySurvey
	// api and status are nil unless a coordinator answered.
	api    *client.Client
	status *client.Status
	// fleet holds, by authority, the specs of the workers that are or would be ALIVE.
	fleet map[string]domain.Spec
	// bare lists the authorities of records without a spec, and announced those that need none.
	bare      []string
	announced map[string]bool
	// hasDatabase means that there was a database to examine.
	hasDatabase bool
}

// Close has closer closed when Run returns.
func (e *exam) Close(closer io.Closer) { e.closers = append(e.closers, closer) }

func (c *Command) Run(ctx context.Context, files *cli.Files, out io.Writer) error {
	if err := (&serve.Coordinator{Storage: c.Storage, Settings: c.Settings}).Check(ctx, files); err != nil {
		return err
	}
	api, err := c.client()
	if err != nil {
		return err
	}
	e := &exam{
		Command: c, report: report{Changes: []change{}}, quiet: slog.New(slog.DiscardHandler),
		fleet: map[string]domain.Spec{}, announced: map[string]bool{},
	}
	defer func() {
		for _, closer := range e.closers {
			_ = closer.Close() // nothing was written
		}
	}()

	e.checkConfig()
	e.checkBackends(ctx)
	e.checkDatabase(ctx)
	e.checkCoordinator(ctx, api)
	e.checkBareRecords()
	e.checkTraps()
	if c.Authority != "" {
		e.explain(ctx)
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if c.JSON() {
		err = terminal.JSON(out, e.report)
	} else {
		err = e.draw(out)
	}
	if failed := e.failures(); err == nil && failed > 0 {
		return fmt.Errorf("%s failed", terminal.Count(failed, "check"))
	}
	return err
}

// client falls back on the coordinator's own flags, so that its config file is enough.
func (c *Command) client() (*client.Client, error) {
	connection := c.Connection
	if host, port, err := net.SplitHostPort(c.Listen); err == nil && c.URL == operate.DefaultURL {
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		connection.URL = net.JoinHostPort(host, port)
		if c.TLSCert != "" {
			connection.URL = "https://" + connection.URL
		}
	}
	if c.Token == "" && c.TokenFile == "" {
		connection.Token, connection.TokenFile = c.APISecret, c.APISecretFile
	}
	return connection.Client()
}

func (e *exam) checkConfig() {
	e.add(ok, "config", "A coordinator accepts these settings.")
	if e.LossGrace <= usualHeartbeat {
		e.add(warn, "config", "--loss-grace %s is no longer than the usual heartbeat of 60s, so a registry that restarts empty can make live workers LOST.", e.LossGrace)
	}
	if e.StaleAfter <= usualHeartbeat {
		e.add(warn, "config", "--stale-after %s is no longer than the usual heartbeat of 60s, so workers without a lease will flap.", e.StaleAfter)
	}
	if e.Attach && e.Upstream == "" && e.DirectRegistration != domain.DirectDisabled.Wire() {
		e.add(warn, "config", "Without --upstream, a stock worker that is pointed at rollcall cannot open apps.")
	}
	if e.Attach && len(e.Probe) == 0 {
		e.add(warn, "config", "Without --probe, a stock worker that crashes stays ALIVE for 30s or more. With --probe and the workers' network, it is LOST at once.")
	}
}

// maxSkew is well above what NTP leaves, and well below any timeout.
const maxSkew = 5 * time.Second

// checkClock judges a clock that was read between began and now.
func (e *exam) checkClock(whose string, read, began time.Time) {
	if skew := max(began.Sub(read), time.Until(read)); skew > maxSkew {
		e.add(warn, "clocks", "The %s's clock is %s from this machine's. Event times, cordons and tokens depend on clocks: run NTP.", whose, terminal.Span(skew))
	} else {
		e.add(ok, "clocks", "The %s's clock agrees with this machine's.", whose)
	}
}
