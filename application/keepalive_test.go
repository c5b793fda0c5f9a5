package application_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	lapse = 4 * time.Second
	// soon covers a tick of the deadlines, and a round of witnesses.
	soon = 100 * time.Millisecond
	// maxSilence is Backend.AI's own timeout.
	maxSilence = 30 * time.Second

	refused      = "LOST/REFUSED"
	unresponsive = "LOST/UNRESPONSIVE"
	unhealthy    = "LOST/UNHEALTHY"
)

// uplink is one announcer's way to a registry.
type uplink struct {
	*memory.Registry
	cut, denied atomic.Bool
}

func (u *uplink) Announce(ctx context.Context, record domain.Record, ttl time.Duration) error {
	if u.cut.Load() {
		return errRefused
	}
	return u.Registry.Announce(ctx, record, ttl)
}

func (u *uplink) WithdrawFor(ctx context.Context, record domain.Record, reason domain.Reason) error {
	if u.cut.Load() {
		return errRefused
	}
	return u.Registry.WithdrawFor(ctx, record, reason)
}

func (u *uplink) KeepAlive(ctx context.Context, record domain.Record) (bool, error) {
	switch {
	case u.cut.Load():
		return false, errRefused
	case u.denied.Load():
		return false, domain.ErrForbidden
	}
	return u.Registry.KeepAlive(ctx, record)
}

// announcer is a running [application.Announcer].
type announcer struct {
	uplink
	stop func(cause error)
}

func (f *fleet) runAnnouncer(authority string, edits ...func(*application.AnnouncerConfig)) *announcer {
	a := &announcer{uplink: uplink{Registry: f.registry}}
	config := application.AnnouncerConfig{Record: recordOf(authority), Stores: []ports.Announcer{&a.uplink}, Log: f.config.Log}
	config.Record.InstanceID = ""
	for _, edit := range edits {
		edit(&config)
	}
	running, err := application.NewAnnouncer(config)
	f.must(err)
	ctx, cancel := context.WithCancelCause(f.t.Context())
	wait := f.background(func(context.Context) { f.must(running.Run(ctx)) })
	a.stop = func(cause error) { cancel(cause); wait(); f.wait(soon) }
	f.wait(70 * time.Millisecond) // so that announcers are out of step
	return a
}

func (f *fleet) runAnnouncers(authorities ...string) (all []*announcer) {
	for _, authority := range authorities {
		all = append(all, f.runAnnouncer(authority))
	}
	f.wait(poll)
	return all
}

func cut(off bool, announcers ...*announcer) {
	for _, a := range announcers {
		a.cut.Store(off)
	}
}

// expectLoss checks whether a worker's loss is unexpected, and words of its explanation.
func (f *fleet) expectLoss(authority string, unexpected bool, words string) {
	f.t.Helper()
	w := f.worker(authority)
	if text := w.Explain(false); w.Status != domain.Lost || w.LostUnexpectedly() != unexpected || !strings.Contains(text, words) {
		f.t.Errorf("%s is %s, unexpectedly = %v: %s\nwant LOST, unexpectedly = %v, and %q", authority, w.Status, w.LostUnexpectedly(), text, unexpected, words)
	}
}

func (f *fleet) expectWarnings(authority string, want ...domain.WarningCode) {
	f.t.Helper()
	warnings, err := f.Warnings(f.t.Context(), []domain.Worker{f.worker(authority)})
	f.must(err)
	if !slices.EqualFunc(warnings[0], want, func(w domain.Warning, code domain.WarningCode) bool { return w.Code == code }) {
		f.t.Errorf("%s: warnings %v, want %v", authority, warnings[0], want)
	}
}

func TestLapsedKeepaliveEndsAnInstanceAndTheNextBringsItBack(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		edge := f.runAnnouncers("edge", "b", "c", "d")[0]
		reads, commits := f.link.reads.Load(), f.Stats().Commits
		f.wait(2 * beat)
		if reads, commits = f.link.reads.Load()-reads, f.Stats().Commits-commits; reads+int64(commits) > 0 {
			t.Errorf("renewals caused %d reads of records and %d commits", reads, commits)
		}
		for range 3 {
			cut(true, edge)
			f.wait(lapse - time.Second - soon)
			if f.worker("edge").Status != domain.Alive {
				t.Error("LOST before its keepalive could have lapsed")
			}
			f.wait(time.Second + 2*soon)
			f.expectLoss("edge", true, "keepalive in Redis")
			f.wait(2 * poll) // listings show its record, which does not count
			cut(false, edge)
			f.wait(time.Second + soon)
		}
		f.expect("edge", discovered, missing, recovered, missing, recovered, missing, recovered)
		f.expectWarnings("edge", domain.Flapping)
		f.wait(10 * time.Minute)
		f.expectWarnings("edge")
	})
}

func TestNewLeaderEndsWhatLapsedBetweenTermsAndStartsNothingThatLacksItsKeepalive(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		edge := f.runAnnouncers("edge")[0]
		f.stop()
		late := f.runAnnouncer("late")
		cut(true, edge, late)
		f.wait(lapse)
		f.node = f.start()
		f.wait(poll)
		f.expect("edge", discovered, missing)
		f.expect("late")
	})
}

func TestWithoutAKeepaliveTheTTLDecides(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*fleet) *announcer
		logged  string
	}{
		"a TTL was chosen": {func(f *fleet) *announcer {
			return f.runAnnouncer("edge", func(c *application.AnnouncerConfig) { c.TTL = ttl })
		}, "keepalive_timeout=0s"},
		"turned off": {func(f *fleet) *announcer {
			return f.runAnnouncer("edge", func(c *application.AnnouncerConfig) { c.Keepalive = -1 })
		}, "keepalive_timeout=0s"},
		"the announcer may no longer write": {func(f *fleet) *announcer {
			a := f.runAnnouncer("edge")
			a.denied.Store(true)
			return a
		}, "may not write keepalives"},
		"the coordinator may not read": {func(f *fleet) *announcer {
			f.link.denied.Store(true)
			return f.runAnnouncer("edge")
		}, "may not read keepalives"},
		"handed over": {func(f *fleet) *announcer {
			a := f.runAnnouncer("edge")
			a.stop(application.ErrHandOver)
			return a
		}, "keepalive_timeout=4s"},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(_ *testing.T, f *fleet) {
				edge := c.prepare(f)
				f.wait(poll)
				cut(true, edge)
				f.wait(ttl - 2*poll)
				f.expect("edge", discovered)
				f.wait(2 * poll)
				f.expect("edge", discovered, missing)
				f.expectLogged(1, c.logged)
			})
		})
	}
}

func TestFleetThatFallsSilentTogetherIsHeldForThirtySeconds(t *testing.T) {
	for _, c := range []struct {
		hosts, silent int
		held          bool
	}{{1, 1, false}, {2, 1, false}, {2, 2, true}, {3, 2, false}, {5, 3, true}, {6, 3, false}, {80, 80, true}} {
		t.Run(fmt.Sprint(c.silent, " of ", c.hosts), func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				var names []string
				for i := range c.hosts {
					names = append(names, fmt.Sprint("edge-", i))
				}
				silent := f.runAnnouncers(names...)[:c.silent]
				lost := func() int { return f.status().Census.Lost }
				if c.held {
					cut(true, silent...)
					f.wait(poll)
					if status := f.status(); status.HeldCount != c.silent || status.Backends[0].HoldReason == "" {
						t.Errorf("status = %+v, want %d held and why", status.Report, c.silent)
					}
					cut(false, silent...)
					f.wait(time.Minute)
					if len(f.events()) != c.hosts {
						t.Errorf("a silence of 10 s caused events: %v", f.events()[c.hosts:])
					}
				}
				cut(true, silent...)
				if f.wait(lapse); c.held {
					if f.wait(maxSilence - lapse - 2*time.Second); lost() > 0 {
						t.Error("the hold ended early")
					}
					f.wait(2 * time.Second)
				}
				if got := lost(); got != c.silent {
					t.Errorf("%d are LOST, want %d", got, c.silent)
				}
			})
		})
	}
}

func TestKeepalivesOfOneHostInTwoSpellingsAreNotHeld(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		cut(true, f.runAnnouncers("edge", "edge.example.com.")...)
		if f.wait(lapse); f.status().Census.Lost != 2 {
			t.Errorf("%d are held, want both LOST", f.status().HeldCount)
		}
	})
}

func TestForcedRefreshEndsTheHoldOfASilentFleet(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		cut(true, f.runAnnouncers("a", "b")...)
		f.wait(poll)
		if tally, err := f.Refresh(t.Context(), true); err != nil || tally.Lost != 2 {
			t.Errorf("Refresh = %+v, %v; want 2 lost", tally, err)
		}
	})
}

func TestDoubtHoldsAMissingKeepaliveForThirtySecondsOfAnswers(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		all := f.runAnnouncers("dead", "live", "b", "c")
		f.registry.Fail(errRefused)
		cut(true, all[0])
		f.wait(5 * time.Minute)
		f.registry.Fail(nil)
		stop := f.every(7*time.Second, func(context.Context) { f.registry.Flush() })
		f.wait(20 * time.Second)
		f.expect("dead", discovered)
		f.wait(10 * time.Second)
		f.expect("dead", discovered, missing)
		stop()
		f.wait(maxSilence)
		f.expect("live", discovered)

		cut(true, all[1]) // within the grace, but long after it had come back
		f.wait(lapse + soon)
		f.expect("live", discovered, missing)
	})
}

func TestFlushLosesNobodyWhateverTheKeepalive(t *testing.T) {
	for _, keepalive := range []time.Duration{soon, time.Second, 7 * time.Second, 10 * time.Second, time.Minute} {
		withFleet(t, func(_ *testing.T, f *fleet) {
			name := fmt.Sprint("every-", keepalive.Milliseconds())
			f.runAnnouncer(name, func(c *application.AnnouncerConfig) { c.Keepalive = keepalive })
			for range 5 {
				f.registry.Flush()
				f.wait(2*grace + 3*time.Second)
			}
			f.expect(name, discovered)
		})
	}
}

func TestRegistryInDoubtDoesNotOutvoteALapseInATrustedOne(t *testing.T) {
	for name, disturb := range map[string]func(*memory.Registry){
		"flushed": (*memory.Registry).Flush,
		"down":    func(r *memory.Registry) { r.Fail(errRefused) },
	} {
		t.Run(name, func(t *testing.T) {
			second := &uplink{}
			withFleet(t, func(_ *testing.T, f *fleet) {
				edge := f.runAnnouncer("edge", func(c *application.AnnouncerConfig) { c.Stores = append(c.Stores, second) })
				disturb(second.Registry)
				f.wait(poll)
				f.expect("edge", discovered)
				cut(true, edge)
				second.cut.Store(true)
				f.wait(lapse + soon)
				f.expect("edge", discovered, missing)
				second.Fail(nil)
				second.cut.Store(false)
				f.wait(poll)
				f.expect("edge", discovered, missing, recovered)
			}, func(c *application.CoordinatorConfig) {
				second.Registry = memory.NewRegistry(domain.SourceEtcd)
				c.Registries = append(c.Registries, second.Registry)
			})
		})
	}
}

// registrar registers with a coordinator in the same process.
type registrar struct{ *application.Coordinator }

func (registrar) Address() string { return "coordinator" }

func (r registrar) Register(ctx context.Context, record domain.Record) (uuid.UUID, error) {
	worker, err := r.Coordinator.Register(ctx, record)
	return worker.ID, err
}

func (r registrar) Heartbeat(ctx context.Context, id uuid.UUID, instanceID string) error {
	_, err := r.Coordinator.Heartbeat(ctx, id, instanceID)
	return err
}

func (r registrar) Deregister(ctx context.Context, id uuid.UUID, instanceID string) error {
	_, err := r.Coordinator.Deregister(ctx, id, instanceID)
	return err
}

func TestFallbackStartsBeforeTheKeepaliveLapses(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		edge := f.runAnnouncer("edge", func(c *application.AnnouncerConfig) { c.Coordinators = []ports.Registrar{registrar{f.Coordinator}} })
		cut(true, edge)
		if f.wait(time.Minute); !f.worker("edge").DirectOnly() {
			t.Errorf("sources = %v, want only direct registration", f.worker("edge").Sources)
		}
		cut(false, edge)
		if f.wait(3 * time.Minute); !slices.Equal(f.worker("edge").Sources, []domain.Source{domain.SourceRedis}) {
			t.Errorf("sources = %v, want only Redis", f.worker("edge").Sources)
		}
		f.expect("edge", discovered)
	})
}
