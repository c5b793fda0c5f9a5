// Command rollcall keeps track of who is in a fleet of proxy workers.
//
// A command is a struct of kong flags with a Run method, which may ask for a
// context that ends on SIGINT or SIGTERM, a *slog.Logger and an io.Writer for
// its output. Package cli has the conventions for flags and errors.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
)

type commands struct {
	Completion cli.Completion `cmd:"" help:"Print a completion script for bash, zsh or fish."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(cli.Main(ctx, &commands{}, cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}))
}
