// Command rollcall keeps track of who is in a fleet of proxy workers.
//
// A command is a struct of kong flags with a Run method, which may ask for a
// context that ends on SIGINT or SIGTERM, a *slog.Logger, a *cli.Files and an
// io.Writer for its output. Package cli has the conventions for flags and errors.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	redislog "github.com/redis/go-redis/v9/logging"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/doctor"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/operate"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/serve"
)

type commands struct {
	Dev         serve.Dev         `cmd:"" lasting:"" group:"Servers" help:"Run a coordinator with embedded etcd and SQLite, and a few demo workers."`
	Coordinator serve.Coordinator `cmd:"" lasting:"" group:"Servers" help:"Discover workers, and serve the API and the fleet page."`
	Worker      workerCommand     `cmd:"" lasting:"" group:"Servers" help:"Announce one proxy worker for as long as this runs."`
	Workers     operate.Workers   `cmd:"" group:"Clients" help:"List the fleet, or show some workers in full."`
	Watch       operate.Watch     `cmd:"" lasting:"" group:"Clients" help:"Print changes as they happen, resuming after any interruption."`
	History     operate.History   `cmd:"" group:"Clients" help:"Print past changes."`
	Status      operate.Status    `cmd:"" group:"Clients" help:"Show whether discovery is healthy, and which records it rejects."`
	Refresh     operate.Refresh   `cmd:"" group:"Clients" help:"List every backend now."`
	Apps        operate.Apps      `cmd:"" group:"Clients" help:"List the apps on a worker, with their users and sessions."`
	Cordon      operate.Cordon    `cmd:"" group:"Clients" help:"Keep new apps off workers."`
	Drain       operate.Drain     `cmd:"" group:"Clients" help:"Cordon workers, and wait until their last app has closed."`
	Uncordon    operate.Uncordon  `cmd:"" group:"Clients" help:"Lift workers' cordons."`
	Retire      operate.Retire    `cmd:"" group:"Clients" help:"Make a worker TERMINATED until a new instance of it starts."`
	Archive     operate.Archive   `cmd:"" group:"Clients" help:"Hide workers that have long been LOST or TERMINATED."`
	Skip        operate.Skip      `cmd:"" group:"Clients" help:"Let a webhook go on without an event that it keeps refusing."`
	Doctor      doctor.Command    `cmd:"" group:"Clients" table:"coordinator" help:"Check a deployment, preview its next sync, and explain why a worker is not ALIVE."`

	Token      tokenCommand   `cmd:"" help:"Print a JWT that names its bearer and expires."`
	Completion cli.Completion `cmd:"" help:"Print a completion script for bash, zsh or fish."`
}

func main() {
	redislog.Disable() // it would repeat, for each attempt, an outage that we log once
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(cli.Main(ctx, &commands{}, cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}))
}
