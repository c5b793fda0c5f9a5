package service_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
)

type closer func() error

func (c closer) Close() error { return c() }

func run(ctx context.Context, add any) error {
	return service.Run(ctx, slog.New(slog.DiscardHandler), fx.Invoke(add))
}

func TestOneFailureStopsTheRestInReverse(t *testing.T) {
	broken := errors.New("broken")
	var stopped []string
	err := run(t.Context(), func(g *service.Group) {
		g.Close(closer(func() error { stopped = append(stopped, "store"); return nil }))
		for _, name := range []string{"coordinator", "server"} {
			g.Go(func(ctx context.Context) error {
				<-ctx.Done()
				stopped = append(stopped, name)
				return ctx.Err()
			})
		}
		g.Go(func(context.Context) error { return broken })
	})
	if want := []string{"server", "coordinator", "store"}; !errors.Is(err, broken) || !slices.Equal(stopped, want) {
		t.Errorf("Run = %v after stopping %v, want %v after %v", err, stopped, broken, want)
	}
}

func TestStopIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		err := run(ctx, func(g *service.Group) { g.Go(func(context.Context) error { <-release; return nil }) })
		if err == nil || !strings.Contains(err.Error(), "gave up waiting") {
			t.Errorf("Run = %v, want it to give up", err)
		}
	})
}

func TestConstructorErrorIsNotWrapped(t *testing.T) {
	err := service.Run(t.Context(), slog.Default(),
		fx.Provide(func() (int, error) { return 0, errors.New("bad flag") }), fx.Invoke(func(int) {}))
	if err == nil || err.Error() != "bad flag" {
		t.Errorf("Run = %v, want bad flag", err)
	}
}
