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
	registries   = []ports.Announcer
	coordinators = []ports.Registrar
)

func TestAnnouncesEveryHeartbeatAndWithdrawsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, coordinator := newPeer(nil), newPeer(nil)
		w := start(t, config{Stores: registries{registry}, Coordinators: coordinators{coordinator}})
		registry.want(t, "announce", 1)
		pass(10 * time.Minute)
		w.stop(nil)
		pass(10 * time.Minute)
		registry.want(t, "announce", 11)
		registry.want(t, "withdraw", 1)
		coordinator.want(t, "register", 0)
		w.wantLogged(t, "msg=announced", 1)
	})
}

func TestAnnouncesAtOnceAfterAReconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := newPeer(nil)
		start(t, config{Stores: registries{registry}})
		registry.reconnects <- struct{}{}
		synctest.Wait()
		registry.want(t, "announce", 2)
	})
}

func TestOutageIsRetriedWithBackoffAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := newPeer(errRefused)
		w := start(t, config{Stores: registries{registry}})
		pass(time.Hour)
		if got := registry.failures(); got < 3600/8 || got > 3600 {
			t.Errorf("attempts in an hour = %d, want one every 1 to 8 s", got)
		}
		registry.fail(nil)
		pass(8 * time.Second)
		registry.want(t, "announce", 1)
		w.wantLogged(t, "cannot announce", 1)
		w.wantLogged(t, "answers again", 1)
	})
}

func TestSilentPeersDelayNoOtherAndShutdownIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, coordinator := newPeer(nil), newPeer(nil)
		w := start(t, config{
			Stores: registries{newPeer(errSilent), registry}, Coordinators: coordinators{coordinator},
			Direct: application.DirectAlways, Heartbeat: time.Second,
		})
		coordinator.fail(errSilent)
		pass(10 * time.Second)
		registry.want(t, "announce", 11)

		stoppedAt := time.Now()
		w.stop(nil)
		if took := time.Since(stoppedAt); took > 6*time.Second {
			t.Errorf("shutdown took %v, want 6s at most", took)
		}
		if late := registry.requests("withdraw")[0].at.Sub(stoppedAt); late != 0 {
			t.Errorf("the goodbye to the working registry was %v late", late)
		}
	})
}

func TestHandOverSaysNoGoodbyeAndKeepsTheID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPeer(nil)
		w := start(t, config{
			Record: domain.Record{InstanceID: "kept"},
			Stores: registries{p}, Coordinators: coordinators{p}, Direct: application.DirectAlways,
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
		registry, health := newPeer(nil), newPeer(errRefused)
		start(t, config{Stores: registries{registry}, Health: health, Heartbeat: time.Hour})
		pass(time.Minute)
		registry.want(t, "announce", 0)

		health.fail(nil)
		pass(2 * time.Second)
		registry.want(t, "announce", 1)

		for range 5 {
			health.fail(errSilent)
			pass(4 * time.Second)
			health.fail(nil)
			pass(10 * time.Second)
		}
		registry.want(t, "withdraw", 0)

		health.fail(errRefused)
		pass(6 * time.Second)
		registry.want(t, "withdraw", 1)

		health.fail(nil)
		pass(2 * time.Second)
		registry.want(t, "announce", 2)
		if got := registry.requests("announce"); got[0].instanceID == got[1].instanceID {
			t.Errorf("id %s was used again after its goodbye", got[0].instanceID)
		}
	})
}

func TestFallbackRegistersBeforeTheRecordExpiresAndThenLapses(t *testing.T) {
	for _, fault := range []error{errRefused, errSilent} {
		for _, heartbeat := range []time.Duration{200 * time.Millisecond, time.Minute} {
			t.Run(fault.Error()+"/"+heartbeat.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					registry, coordinator := newPeer(nil), newPeer(nil)
					w := start(t, config{Stores: registries{registry}, Coordinators: coordinators{coordinator}, Heartbeat: heartbeat})
					registry.fail(fault)
					pass(2 * heartbeat)
					coordinator.want(t, "register", 1)

					pass(time.Hour)
					registry.fail(nil)
					pass(time.Hour)
					beats := coordinator.requests("heartbeat")
					overlap := beats[len(beats)-1].at.Sub(registry.requests("announce")[1].at)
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
		start(t, config{Stores: registries{newPeer(errRefused)}, Coordinators: coordinators{coordinator}}).stop(nil)
		coordinator.want(t, "deregister", 1)
	})
}

func TestNeverLeavesTheCoordinatorAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		coordinator := newPeer(nil)
		start(t, config{Stores: registries{newPeer(errRefused)}, Coordinators: coordinators{coordinator}, Direct: application.DirectNever})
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
		"heartbeat":           {Record: edge(), Stores: registries{p}, Heartbeat: time.Millisecond},
		"ttl":                 {Record: edge(), Stores: registries{p}, TTL: time.Minute},
		"direct-registration": {Record: edge(), Stores: registries{p}, Direct: "sometimes"},
		"coordinator":         {Record: edge(), Stores: registries{p}, Direct: application.DirectAlways},
		"discovery":           {Record: edge(), Coordinators: coordinators{p}, Direct: application.DirectNever},
		"authority":           {Stores: registries{p}},
	} {
		_, err := application.NewAnnouncer(c)
		if got, ok := errors.AsType[*domain.FieldError](err); !ok || got.Field != field {
			t.Errorf("NewAnnouncer = %v, want an error for %s", err, field)
		}
	}
}
