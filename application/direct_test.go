package application_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func (f *fleet) register(instanceID string) uuid.UUID {
	f.t.Helper()
	worker, err := f.Register(f.t.Context(), recordOf(instanceID))
	f.must(err)
	return worker.ID
}

// keepBeating heartbeats to one coordinator, and shrugs off failures as a stock worker does.
func (f *fleet) keepBeating(to *node, id uuid.UUID, instanceID string) (crash func()) {
	return f.every(10*time.Second, func(ctx context.Context) { _, _ = to.Heartbeat(ctx, id, instanceID) })
}

func TestDirectWorkerLivesByItsHeartbeatsAlone(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		f.keepBeating(follower, f.register("steady/1"), "steady/1")
		silent := f.register("silent/1")
		f.wait(timeout)
		f.expect("silent", registered)
		f.wait(3 * time.Second)
		f.expect("silent", registered, expired)

		f.wait(10 * ttl)
		f.expect("steady", registered)
		worker, err := follower.Heartbeat(t.Context(), silent, "silent/1")
		f.expect("silent", registered, expired, recovered)
		if err != nil || worker.Nodes != 1 || worker.Spec.Hostname != "silent.example.com" {
			t.Errorf("Heartbeat() = %+v, %v", worker, err)
		}
	})
}

func TestRestartsDoNotInflateNodesAndOneNodeCanLeave(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for _, address := range []string{"192.0.2.1", "192.0.2.1", "192.0.2.2", "192.0.2.1"} {
			record := recordOf("pair")
			record.InstanceID = domain.InstanceIDOfAddress(address)
			_, err := f.Register(t.Context(), record)
			f.must(err)
		}
		for _, want := range []int{1, 1} { // a repeated goodbye ends nobody else
			worker, err := f.Deregister(t.Context(), f.worker("pair").ID, domain.InstanceIDOfAddress("192.0.2.1"))
			if err != nil || worker.Nodes != want {
				t.Errorf("Deregister() = %d nodes, %v; want %d", worker.Nodes, err, want)
			}
		}
		f.expect("pair", registered)
	})
}

func TestDirectTimeoutsStartAfreshAfterWeCouldNotListen(t *testing.T) {
	for name, outage := range map[string]func(*fleet){
		"database": func(f *fleet) {
			f.store.down.Store(true)
			f.wait(10 * timeout)
			f.store.down.Store(false)
		},
		"coordinator": func(f *fleet) {
			f.stop()
			f.wait(10 * timeout)
			f.node = f.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(_ *testing.T, f *fleet) {
				live := f.register("live/1")
				f.register("dead/1")
				outage(f)
				f.wait(timeout - time.Second)
				f.keepBeating(f.node, live, "live/1")
				f.wait(4 * time.Second)
				f.expect("live", registered)
				f.expect("dead", registered, expired)
			})
		})
	}
}

func TestDirectTimeoutSparesAnInstanceThatRegistersAgainMeanwhile(t *testing.T) {
	for _, instanceID := range []string{"edge/1", domain.InstanceIDOfAddress("192.0.2.1")} {
		withFleet(t, func(t *testing.T, f *fleet) {
			follower, record := f.start(), recordOf("edge")
			record.InstanceID = instanceID
			register := func() {
				if _, err := follower.Register(t.Context(), record); err != nil {
					t.Error(err)
				}
			}
			register()
			f.store.afterOverdue.Store(new(func(overdue ports.Overdue) {
				if len(overdue.Silent) > 0 {
					f.store.afterOverdue.Store(nil)
					register()
				}
			}))
			f.wait(2 * timeout)
			f.expect("edge", registered)
			f.wait(5 * time.Second)
			f.expect("edge", registered, expired)
		})
	}
}

func TestHeartbeatsThatCannotBeSavedAreNotSilence(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.keepBeating(f.node, f.register("edge/1"), "edge/1")
		f.store.refuseHeartbeats.Store(true)
		f.wait(10 * timeout)
		f.expect("edge", registered)
	})
}

func TestACoordinatorThatCannotSaveHeartbeatsRefusesThem(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower, id := f.start(), f.register("edge/1")
		follower.store.refuseHeartbeats.Store(true)
		f.every(10*time.Second, func(ctx context.Context) {
			if _, err := follower.Heartbeat(ctx, id, "edge/1"); errors.Is(err, domain.ErrUnavailable) {
				_, _ = f.Heartbeat(ctx, id, "edge/1")
			}
		})
		f.wait(10 * timeout)
		f.expect("edge", registered)
		if got := follower.Status(t.Context()); got.Health != domain.Degraded || got.WriteError == "" || follower.Writable() == nil {
			t.Errorf("health %s, write error %q, Writable() = %v; want DEGRADED and the cause", got.Health, got.WriteError, follower.Writable())
		}
		follower.store.refuseHeartbeats.Store(false)
		f.wait(2 * time.Second)
		if _, err := follower.Heartbeat(t.Context(), id, "edge/1"); err != nil || follower.Status(t.Context()).Health != domain.Healthy {
			t.Errorf("once it can save again: %v, %s", err, follower.Status(t.Context()).Health)
		}
	})
}

func TestABurstOfRequestsSharesItsWrites(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		follower.store.updateTakes.Store(int64(time.Second))
		var callers sync.WaitGroup
		for i := range 60 {
			callers.Go(func() {
				record := recordOf(fmt.Sprint("edge-", i/2, "/", i))
				if worker, err := follower.Register(t.Context(), record); err != nil || worker.Authority != record.Authority {
					t.Errorf("Register(%s) = %s, %v", record.InstanceID, worker.Authority, err)
				}
			})
		}
		callers.Wait()
		if commits, nodes := follower.Stats().Commits, f.worker("edge-7").Nodes; commits > 3 || nodes != 2 {
			t.Errorf("%d commits and %d nodes, want 3 at most and 2", commits, nodes)
		}
	})
}

func TestRegistrationWaitsAWhileForALockedRow(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.store.refusals.Store("edge", func(domain.Outcome) error { return ports.ErrRowBusy })
		if _, err := f.Register(t.Context(), recordOf("edge/1")); !errors.Is(err, domain.ErrUnavailable) {
			t.Errorf("Register() = %v on a row that stays locked, want it unavailable", err)
		}
		time.AfterFunc(time.Second, f.store.refusals.Clear)
		f.register("edge/1")
		f.expect("edge", registered)
	})
}

func TestPhasesOfDirectRegistration(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		id := f.register("edge/1")
		f.announce("edge/1", "modern/1")
		f.register("legacy/1")
		if got, want := f.status().Census, (domain.WorkerCounts{Alive: 3, DirectOnly: 1, DiscoveredOnly: 1, Both: 1}); got != want {
			t.Errorf("counts = %+v, want %+v", got, want)
		}
		f.expectLogged(0, "deprecated")

		f.config.DirectPhase = domain.DirectDeprecated
		f.restart()
		stop := f.keepBeating(f.node, id, "edge/1")
		f.wait(time.Minute)
		stop()
		f.expectLogged(1, "deprecated")

		f.config.DirectPhase = domain.DirectDisabled
		f.restart()
		_, registering := f.Register(t.Context(), recordOf("edge/1"))
		_, beating := f.Heartbeat(t.Context(), id, "edge/1")
		if !errors.Is(registering, domain.ErrRegistrationDisabled) || !errors.Is(beating, domain.ErrRegistrationDisabled) {
			t.Errorf("when disabled: %v, %v", registering, beating)
		}
		f.wait(2 * timeout)
		f.expect("edge", registered)
		_, err := f.Deregister(t.Context(), id, "edge/1")
		f.must(err)
		f.expect("edge", registered, unregistered)
	})
}

func TestBadInputIsRefusedAndWritesNothing(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		ctx := t.Context()
		f.announce("edge/1")
		reversed := recordOf("new/1")
		reversed.Spec.PortRange = domain.PortRange{Start: 2, End: 1}
		failure := func(_ any, err error) error { return err }
		for field, err := range map[string]error{
			"port_range": failure(f.Register(ctx, reversed)),
			"id":         failure(f.Heartbeat(ctx, f.worker("edge").ID, "\x00")),
			"reason":     failure(f.Cordon(ctx, "edge", "\x00", time.Time{})),
			"expiresAt":  failure(f.Cordon(ctx, "edge", "", time.Now().Add(-time.Second))),
			"authority":  failure(f.Retire(ctx, "\x00")),
			"search":     failure(f.Workers(ctx, domain.WorkerQuery{Filter: domain.WorkerFilter{Search: "\xff"}})),
			"limit":      failure(f.History(ctx, domain.EventQuery{Limit: domain.MaxPageSize + 1})),
			"offset":     failure(f.Workers(ctx, domain.WorkerQuery{Offset: -1})),
			"window":     failure(f.Availability(ctx, nil, 0)),
		} {
			if got, ok := errors.AsType[*domain.FieldError](err); !ok || got.Field != field {
				t.Errorf("error = %v, want one for %s", err, field)
			}
		}
		for _, err := range []error{failure(f.Heartbeat(ctx, uuid.New(), "a")), failure(f.Uncordon(ctx, "nobody"))} {
			if !errors.Is(err, domain.ErrNotFound) {
				t.Errorf("error = %v, want not found", err)
			}
		}
		if got := f.events(); len(got) != 1 {
			t.Errorf("events = %+v, want only the discovery", got)
		}
	})
}

func TestCoordinatorConfigThatCannotWorkNamesItsField(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for field, edit := range map[string]func(*application.CoordinatorConfig){
			"database":            func(c *application.CoordinatorConfig) { c.Store = nil },
			"poll-interval":       func(c *application.CoordinatorConfig) { c.PollInterval = -time.Second },
			"discovery":           func(c *application.CoordinatorConfig) { c.Registries = append(c.Registries, f.link) },
			"backendai-redis":     func(c *application.CoordinatorConfig) { c.Attach = true },
			"direct-registration": func(c *application.CoordinatorConfig) { c.DirectPhase, c.Registries = domain.DirectDisabled, nil },
		} {
			config := f.config
			config.Store = f.db
			edit(&config)
			_, err := application.NewCoordinator(config)
			if got, ok := errors.AsType[*domain.FieldError](err); !ok || got.Field != field {
				t.Errorf("error = %v, want one for %s", err, field)
			}
		}
	})
}
