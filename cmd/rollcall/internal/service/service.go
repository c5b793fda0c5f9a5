// Package service runs an fx application made of blocking Run(ctx) functions.
//
// Services start in the order in which they were added and stop in reverse, each
// before what it depends on. One that fails stops the rest.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"go.uber.org/dig"
	"go.uber.org/fx"
)

// stopTimeout leaves room for goodbyes and open requests, and is well within the
// 30 s that Kubernetes allows by default.
const stopTimeout = 20 * time.Second

// Group is provided to every constructor and invocation.
type Group struct {
	lifecycle fx.Lifecycle
	// ended holds the result of the first service to return by itself.
	ended chan error
}

// Go adds a service. Its context ends when it is its turn to stop. If it returns
// before that, the application stops with its result.
func (g *Group) Go(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	g.lifecycle.Append(fx.Hook{
		OnStart: func(context.Context) error {
			go func() {
				err := run(ctx)
				if ctx.Err() == nil {
					select {
					case g.ended <- err:
					default:
					}
				}
				result <- err
			}()
			return nil
		},
		OnStop: func(stopping context.Context) error {
			cancel()
			select {
			case err := <-result:
				if errors.Is(err, context.Canceled) {
					return nil
				}
				return err
			case <-stopping.Done():
				return stopping.Err()
			}
		},
	})
}

// Close closes resource once every service added after it has stopped.
func (g *Group) Close(resource io.Closer) { g.lifecycle.Append(fx.StopHook(resource.Close)) }

// Run builds the application, with log and a [*Group] provided, and runs it until
// ctx ends or a service returns. A constructor's error is returned as it was made.
func Run(ctx context.Context, log *slog.Logger, options ...fx.Option) error {
	ended := make(chan error, 1)
	app := fx.New(
		fx.NopLogger,
		fx.Supply(log),
		fx.Provide(func(lifecycle fx.Lifecycle) *Group { return &Group{lifecycle, ended} }),
		fx.Options(options...),
	)
	if err := app.Err(); err != nil {
		return dig.RootCause(err)
	}
	if err := app.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	var failure error
	select {
	case failure = <-ended:
	case <-ctx.Done():
		log.Info("stopping")
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	err := app.Stop(stopping)
	if stopping.Err() != nil {
		err = fmt.Errorf("gave up waiting for a clean stop after %s", stopTimeout)
	}
	return cmp.Or(failure, err)
}
