package serve

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.uber.org/fx"

	"github.com/appproxy-discovery/rollcall/adapters/etcd/embedded"
	"github.com/appproxy-discovery/rollcall/adapters/httpserver"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
	"github.com/appproxy-discovery/rollcall/domain"
)

// usualEtcdListen is tried first, so that a worker finds a restarted dev again.
const usualEtcdListen = "127.0.0.1:10279"

// Dev is the command that runs a coordinator with everything it needs.
type Dev struct {
	EtcdListen  string `placeholder:"ADDR" help:"Loopback host and port of the embedded etcd. By default 127.0.0.1:10279 or, if that is taken, any free port."`
	DataDir     string `placeholder:"DIR" help:"Where to keep the data. Without it, the data is temporary."`
	DemoWorkers int    `default:"4" help:"Demo workers that stop, crash or hang, and return; 0 for none."`
	Settings
}

func (d *Dev) Run(ctx context.Context, log *slog.Logger, files *cli.Files, out io.Writer) (err error) {
	if d.DemoWorkers > maxDemoWorkers {
		return &domain.FieldError{Field: "demo-workers", Problem: "is too many", Fix: fmt.Sprintf("use %d at most", maxDemoWorkers)}
	}
	dir := d.DataDir
	if dir == "" {
		if dir, err = os.MkdirTemp("", "rollcall-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	etcd, err := embedded.Start(ctx, embedded.Config{Dir: filepath.Join(dir, "etcd"), Listen: d.etcdListen()})
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer etcd.Close()

	coordinator := Coordinator{
		Storage:  Storage{Database: "sqlite:" + filepath.Join(dir, "rollcall.db"), Discovery: []string{etcd.URL()}},
		Settings: d.Settings,
	}
	if len(coordinator.Probe) == 0 {
		coordinator.Probe = []network{network(netip.MustParsePrefix("127.0.0.0/8")), network(netip.MustParsePrefix("::1/128"))}
	}
	return service.Run(ctx, log, coordinator.module(files),
		fx.Invoke(func(group *service.Group, started *application.Coordinator, server *httpserver.Server) error {
			group.Go(func(ctx context.Context) error {
				select {
				case <-started.Started():
					d.welcome(out, server.URL(), etcd.URL())
				case <-ctx.Done():
				}
				<-ctx.Done()
				return nil
			})
			return addDemoFleet(group, etcd.URL(), d.ServiceGroup, d.DemoWorkers)
		}))
}

func (d *Dev) etcdListen() string {
	if d.EtcdListen != "" {
		return d.EtcdListen
	}
	trial, err := net.Listen("tcp", usualEtcdListen)
	if err != nil || trial.Close() != nil {
		return "127.0.0.1:0"
	}
	return usualEtcdListen
}

func (d *Dev) welcome(out io.Writer, url, discovery string) {
	join := fmt.Sprintf("%s worker --discovery %s --authority my-worker --port-range 10205-10300", program(), shellWord(discovery))
	if d.ServiceGroup != domain.DefaultServiceGroup {
		join += " --service-group " + shellWord(d.ServiceGroup)
	}
	fmt.Fprintf(out, `
  Fleet page  %[1]s/
  Playground  %[1]s/playground

  Add a worker from another terminal, and stop it with Ctrl-C:

    %[2]s

`, url, join)
}

// builtByGoRun matches the go command's scratch directory, and its build cache.
var builtByGoRun = regexp.MustCompile(`/(b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`)

// program is how the user started us.
func program() string {
	if !builtByGoRun.MatchString(filepath.ToSlash(os.Args[0])) {
		return shellWord(os.Args[0])
	}
	if _, err := os.Stat("cmd/rollcall/main.go"); err == nil {
		return "go run ./cmd/rollcall"
	}
	return "go run github.com/appproxy-discovery/rollcall/cmd/rollcall"
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
