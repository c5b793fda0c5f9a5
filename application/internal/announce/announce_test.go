package announce_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

type (
	config       = application.AnnouncerConfig
	stores       = []ports.Announcer
	coordinators = []ports.Registrar
)

func TestAnnouncesEveryHeartbeatAndWithdrawsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, coordinator := newPeer(nil), newPeer(nil)
		w := start(t, config{Stores: stores{store}, Coordinators: coordinators{coordinator}})
		store.want(t, "announce", 1)
		pass(10 * time.Minute)
		w.stop(nil)
		pass(10 * time.Minute)
		store.want(t, "announce", 11)
		store.want(t, "withdraw", 1)
		coordinator.want(t, "register", 0)
		w.wantLogged(t, "msg=announced", 1)
	})
}

func TestAnnouncesAtOnceAfterAReconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newPeer(nil)
		start(t, config{Stores: stores{store}})
		store.reconnects <- struct{}{}
		synctest.Wait()
		store.want(t, "announce", 2)
	})
}

func TestOutageIsRetriedWithBackoffAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newPeer(errRefused)
		w := start(t, config{Stores: stores{store}})
		pass(time.Hour)
		if got := store.failures(); got < 3600/8 || got > 3600 {
			t.Errorf("attempts in an hour = %d, want one every 1 to 8 s", got)
		}
		store.fail(nil)
		pass(8 * time.Second)
		store.want(t, "announce", 1)
		w.wantLogged(t, "cannot announce", 1)
		w.wantLogged(t, "answers again", 1)
	})
}

func TestSilentPeersDelayNoOtherAndShutdownIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, coordinator := newPeer(nil), newPeer(nil)
		w := start(t, config{
			Stores: stores{newPeer(errSilent), store}, Coordinators: coordinators{coordinator},
			Direct: application.DirectAlways, Heartbeat: time.Second,
		})
		coordinator.fail(errSilent)
		pass(10 * time.Second)
		store.want(t, "announce", 11)

		stoppedAt := time.Now()
		w.stop(nil)
		if took := time.Since(stoppedAt); took > 6*time.Second {
			t.Errorf("shutdown took %v, want 6s at most", took)
		}
		if late := store.requests("withdraw")[0].at.Sub(stoppedAt); late != 0 {
			t.Errorf("the goodbye to the working store was %v late", late)
		}
	})
}

func TestHandOverSaysNoGoodbyeAndKeepsTheID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPeer(nil)
		w := start(t, config{
			Record: domain.Record{InstanceID: "kept"},
			Stores: stores{p}, Coordinators: coordinators{p}, Direct: application.DirectAlways,
		})
		w.stop(application.ErrHandOver)
		p.want(t, "withdraw", 0)
		p.want(t, "deregister", 0)
		if got := p.requests("announce")[0].instanceID; got != "kept" {
			t.Errorf("instance id = %q, want kept", got)
		}
	})
}

func TestHealthGatesTheAnnouncementWithoutFlapping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, health := newPeer(nil), newPeer(errRefused)
		start(t, config{Stores: stores{store}, Health: health, Heartbeat: time.Hour})
		pass(time.Minute)
		store.want(t, "announce", 0)

		health.fail(nil)
		pass(2 * time.Second)
		store.want(t, "announce", 1)

		for range 5 {
			health.fail(errSilent)
			pass(4 * time.Second)
			health.fail(nil)
			pass(10 * time.Second)
		}
		store.want(t, "withdraw", 0)

		health.fail(errRefused)
		pass(6 * time.Second)
		store.want(t, "withdraw", 1)

		health.fail(nil)
		pass(2 * time.Second)
		store.want(t, "announce", 2)
		if got := store.requests("announce"); got[0].instanceID == got[1].instanceID {
			t.Errorf("id %s was used again after its goodbye", got[0].instanceID)
		}
	})
}

func TestFallbackRegistersBeforeTheRecordExpiresAndThenLapses(t *testing.T) {
	for _, fault := range []error{errRefused, errSilent} {
		for _, heartbeat := range []time.Duration{200 * time.Millisecond, time.Minute} {
			t.Run(fault.Error()+"/"+heartbeat.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					store, coordinator := newPeer(nil), newPeer(nil)
					w := start(t, config{Stores: stores{store}, Coordinators: coordinators{coordinator}, Heartbeat: heartbeat})
					store.fail(fault)
					pass(2 * heartbeat)
					coordinator.want(t, "register", 1)

					pass(time.Hour)
					store.fail(nil)
					pass(time.Hour)
					beats := coordinator.requests("heartbeat")
					overlap := beats[len(beats)-1].at.Sub(store.requests("announce")[1].at)
					if overlap < heartbeat/2 || overlap > 3*heartbeat {
						t.Errorf("direct heartbeats outlasted the outage by %v, want %v to %v", overlap, heartbeat/2, 3*heartbeat)
					}
					w.wantLogged(t, "falling back", 1)
					w.wantLogged(t, "lapse", 1)
					coordinator.want(t, "register", 1)
					coordinator.want(t, "deregister", 0)
				})
			})
		}
	}
}

func TestGoodbyeDuringFallbackGoesToTheCoordinator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		coordinator := newPeer(nil)
		start(t, config{Stores: stores{newPeer(errRefused)}, Coordinators: coordinators{coordinator}}).stop(nil)
		coordinator.want(t, "deregister", 1)
	})
}

func TestNeverLeavesTheCoordinatorAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		coordinator := newPeer(nil)
		start(t, config{Stores: stores{newPeer(errRefused)}, Coordinators: coordinators{coordinator}, Direct: application.DirectNever})
		pass(time.Hour)
		coordinator.want(t, "register", 0)
	})
}

func TestRegistersAgainWhenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		coordinator := newPeer(nil)
		start(t, config{Coordinators: coordinators{coordinator}})
		coordinator.forget()
		pass(time.Minute)
		coordinator.want(t, "register", 2)
		coordinator.want(t, "heartbeat", 6)
	})
}

func TestCoordinatorsAreTriedInOrderAndARefusalWarnsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, third := newPeer(domain.ErrRegistrationDisabled), newPeer(nil), newPeer(nil)
		w := start(t, config{Coordinators: coordinators{first, second, third}})
		second.want(t, "register", 1)
		third.want(t, "register", 0)

		second.fail(errRefused)
		pass(10 * time.Second)
		third.want(t, "register", 1)
		w.wantLogged(t, `level=WARN msg="the coordinator refuses`, 1)
	})
}

func TestConfigThatCannotWorkNamesItsField(t *testing.T) {
	p := newPeer(nil)
	for field, c := range map[string]config{
		"heartbeat":           {Record: edge(), Stores: stores{p}, Heartbeat: time.Millisecond},
		"ttl":                 {Record: edge(), Stores: stores{p}, TTL: time.Minute},
		"direct-registration": {Record: edge(), Stores: stores{p}, Direct: "sometimes"},
		"coordinator":         {Record: edge(), Stores: stores{p}, Direct: application.DirectAlways},
		"discovery":           {Record: edge(), Coordinators: coordinators{p}, Direct: application.DirectNever},
		"authority":           {Stores: stores{p}},
	} {
		_, err := application.NewAnnouncer(c)
		if got, ok := errors.AsType[*domain.FieldError](err); !ok || got.Field != field {
			t.Errorf("NewAnnouncer = %v, want an error for %s", err, field)
		}
	}
}
