package application_test

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	stockBeat = 10 * time.Second
	// deadHost is a missed heartbeat, and the time to read that.
	deadHost = 13 * time.Second
)

// probedFleet has stock workers that register directly, each on a host of its own.
type probedFleet struct {
	*fleet
	*network
	names []string
	// current takes the heartbeats, through any restart.
	current atomic.Pointer[node]
	// silence stops a worker's heartbeats.
	silence map[string]func()
}

func withProbes(t *testing.T, size int, test func(*testing.T, *probedFleet), edits ...func(*application.CoordinatorConfig)) {
	t.Helper()
	p := &probedFleet{network: &network{}, silence: map[string]func(){}}
	withFleet(t, func(t *testing.T, f *fleet) {
		p.fleet = f
		p.current.Store(f.node)
		for i := range size {
			p.names = append(p.names, fmt.Sprint("edge-", i))
			p.startStock(p.names[i], serving)
			f.wait(70 * time.Millisecond)
		}
		f.wait(maxSilence + 3*time.Second)
		test(t, p)
	}, append(edits, func(c *application.CoordinatorConfig) { c.Prober = p.network })...)
}

func (p *probedFleet) restart() {
	p.fleet.restart()
	p.current.Store(p.node)
}

func stockID(authority string) string { return domain.InstanceIDOfAddress(authority) }

// startStock registers a worker, whose port then is as given.
func (p *probedFleet) startStock(authority string, port condition) {
	record := recordOf(authority)
	record.InstanceID = stockID(authority)
	_, err := p.Register(p.t.Context(), record)
	p.must(err)
	p.set(port, authority)
	p.resume(authority)
}

func (p *probedFleet) resume(authorities ...string) {
	for _, authority := range authorities {
		id := p.worker(authority).ID
		p.silence[authority] = p.every(stockBeat, func(ctx context.Context) { _, _ = p.current.Load().Heartbeat(ctx, id, stockID(authority)) })
	}
}

func (p *probedFleet) die(c condition, authorities ...string) {
	for _, authority := range authorities {
		p.silence[authority]()
	}
	p.set(c, authorities...)
}

func (p *probedFleet) expectOfAll(want ...string) {
	p.t.Helper()
	for _, name := range p.names {
		p.expect(name, want...)
	}
}

func TestLeadersProbeKnowsEachKindOfDeath(t *testing.T) {
	for name, c := range map[string]struct {
		fault       condition
		within      time.Duration
		want, words string
	}{
		"crash":             {closed, soon, refused, "was refused"},
		"hang":              {hanging, hang, unresponsive, "got no answer"},
		"dead host":         {dropping, deadHost, unresponsive, "heartbeat was late"},
		"behind a balancer": {failing, deadHost, unresponsive, "heartbeat was late"},
	} {
		for _, size := range []int{1, 2, 5} {
			t.Run(fmt.Sprint(name, " among ", size), func(t *testing.T) {
				withProbes(t, size, func(_ *testing.T, p *probedFleet) {
					p.die(c.fault, "edge-0")
					p.wait(c.within)
					p.expect("edge-0", registered, c.want)
					p.restart()
					p.wait(2 * timeout)
					p.expect("edge-0", registered, c.want)
					p.expectLoss("edge-0", true, c.words)
					for _, other := range p.names[1:] {
						p.expect(other, registered)
					}
				})
			})
		}
	}
}

func TestSteadyProbesWriteNothing(t *testing.T) {
	withProbes(t, 3, func(t *testing.T, p *probedFleet) {
		p.runAnnouncer("announcing")
		commits, checks := p.Stats().Commits, p.checksSoFar()
		p.wait(time.Minute)
		if commits, checks = p.Stats().Commits-commits, p.checksSoFar()-checks; commits != 0 || checks != 3*60 {
			t.Errorf("a minute took %d commits and %d checks, want none and one a second for each stock worker", commits, checks)
		}
	})
}

func TestIntervalStretchesToAThousandRequestsASecond(t *testing.T) {
	withProbes(t, 40, func(t *testing.T, p *probedFleet) {
		before := p.checksSoFar()
		p.wait(time.Second)
		if checks := p.checksSoFar() - before; checks < 900 || checks > 1040 {
			t.Errorf("%d checks in a second", checks)
		}
	}, func(c *application.CoordinatorConfig) { c.ProbeInterval = 10 * time.Millisecond })
}

func TestCleanStopBeginsAsARefusalAndIsThenExcused(t *testing.T) {
	withProbes(t, 2, func(t *testing.T, p *probedFleet) {
		p.die(closed, "edge-0")
		p.wait(time.Second)
		p.expectLoss("edge-0", true, "refused")
		_, err := p.Deregister(t.Context(), p.worker("edge-0").ID, stockID("edge-0"))
		p.must(err)
		p.expectLoss("edge-0", false, "goodbye came afterwards")

		// It opens its port only some time after it has registered again.
		p.startStock("edge-0", closed)
		p.wait(8 * time.Second)
		p.set(serving, "edge-0")
		p.wait(2 * time.Second)
		p.die(closed, "edge-0")
		p.wait(soon)
		p.expect("edge-0", registered, refused, recovered, refused)
	})
}

func TestAnswerCancelsAVerdictOnlyWhileTheHeartbeatIsCurrent(t *testing.T) {
	withProbes(t, 3, func(_ *testing.T, p *probedFleet) {
		p.die(hanging, "edge-0")
		p.wait(hang)
		p.restart()
		p.set(serving, "edge-0")
		p.wait(time.Second)
		p.expect("edge-0", registered, unresponsive, recovered)

		p.die(closed, "edge-1")
		p.wait(deadHost)
		p.set(serving, "edge-1") // somebody else has the port
		p.wait(2 * timeout)
		p.expect("edge-1", registered, refused)
	})
}

func TestHeartbeatsOutweighAProbeThatKeepsFailing(t *testing.T) {
	withProbes(t, 3, func(_ *testing.T, p *probedFleet) {
		p.set(closed, "edge-0") // a firewall, for this one alone
		p.wait(3 * stockBeat)
		p.expectWarnings("edge-0", domain.Unreachable)
		p.restart()
		p.wait(5 * time.Minute)
		p.expect("edge-0", registered, refused, recovered)

		p.set(serving, "edge-0")
		p.wait(maxSilence)
		p.expectWarnings("edge-0")
		p.die(closed, "edge-0")
		p.wait(soon)
		p.expect("edge-0", registered, refused, recovered, refused)
	})
}

func TestAddressThatNeverAnsweredDecidesNothing(t *testing.T) {
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		p.startStock("edge", closed)
		p.die(closed, "edge")
		p.wait(timeout - time.Second)
		p.expect("edge", registered)
		p.expectWarnings("edge", domain.Unreachable)
		p.expectLogged(1, "decides nothing")
		p.wait(5 * time.Second)
		p.expect("edge", registered, expired)
	})
}

func TestLeaderThatIsCutOffLosesNobody(t *testing.T) {
	for name, c := range map[string]condition{"dropped": dropping, "rejected": closed} {
		for _, size := range []int{2, 3, 20} {
			t.Run(fmt.Sprint(name, " among ", size), func(t *testing.T) {
				withProbes(t, size, func(_ *testing.T, p *probedFleet) {
					p.set(c, p.names...)
					p.wait(5 * time.Minute)
					p.expectWarnings("edge-0", domain.Unreachable)
					p.set(serving, p.names...)
					p.wait(time.Minute)
					p.expectWarnings("edge-0")
					p.expectOfAll(registered)
				})
			})
		}
	}
}

func TestFirewallThatRejectsForAMomentLosesNobody(t *testing.T) {
	withProbes(t, 20, func(_ *testing.T, p *probedFleet) {
		for n := range 40 {
			p.set(closed, p.names...)
			p.wait(time.Duration(n) * 7 * time.Millisecond)
			p.set(serving, p.names...)
			p.wait(3 * time.Second)
		}
		p.expectOfAll(registered)
	})
}

func TestProbedFleetThatFallsSilentTogetherIsHeld(t *testing.T) {
	for name, c := range map[string]condition{"frozen": hanging, "unplugged": dropping, "killed": closed} {
		t.Run(name, func(t *testing.T) {
			withProbes(t, 5, func(t *testing.T, p *probedFleet) {
				p.die(c, p.names...)
				p.wait(2 * stockBeat)
				if held := p.status().HeldCount; held != 5 {
					t.Errorf("%d are held, want all 5", held)
				}
				for _, name := range p.names { // they do not come back all at once
					p.set(serving, name)
					p.resume(name)
					p.wait(300 * time.Millisecond)
				}
				p.wait(time.Minute)
				p.expectOfAll(registered)

				p.die(c, p.names...)
				p.wait(maxSilence + time.Second)
				if status := p.status(); status.Census.Lost != 5 || status.HeldCount != 0 {
					t.Errorf("after 30 s, %d are LOST and %d held; want all LOST", status.Census.Lost, status.HeldCount)
				}
			}, func(c *application.CoordinatorConfig) { c.DirectTimeout = time.Hour })
		})
	}
}

func TestSpellingsOfOneHostAreNoFleetFallingSilent(t *testing.T) {
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		p.startStock("edge", serving)
		p.startStock("edge.example.com.", serving)
		p.wait(maxSilence + 3*time.Second)
		p.die(dropping, "edge", "edge.example.com.")
		p.wait(2 * stockBeat)
		if status := p.status(); status.Census.Lost != 2 {
			p.t.Errorf("%d are LOST and %d held; want both workers of the one host LOST", status.Census.Lost, status.HeldCount)
		}
	}, func(c *application.CoordinatorConfig) { c.DirectTimeout = time.Hour })
}

func TestLeaderThatDoesNotProbeDropsEarlierVerdicts(t *testing.T) {
	withProbes(t, 2, func(_ *testing.T, p *probedFleet) {
		p.set(hanging, "edge-0")
		p.wait(hang)
		p.config.Prober = nil
		p.restart()
		p.expect("edge-0", registered, unresponsive, recovered)
	})
}

func TestSelfAnnouncingWorkerIsProbed(t *testing.T) {
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		p.set(serving, "edge")
		crash := p.keepAnnounced("edge/1")
		p.wait(beat + poll)
		crash()
		p.set(closed, "edge")
		p.wait(soon)
		p.expect("edge", discovered, refused)

		// The answer of a new process does not bring the old one back.
		p.keepAnnounced("edge/2")
		p.set(serving, "edge")
		p.wait(poll)
		if w := p.worker("edge"); w.Status != domain.Alive || w.Nodes != 1 || len(w.CurrentInstances()) != 1 {
			p.t.Errorf("worker = %+v, want it ALIVE with only the new instance", w)
		}
	})
}

func TestHeartbeatFromBeforeTheCrashCancelsNothing(t *testing.T) {
	for offset := range 10 {
		withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
			p.set(serving, "edge")
			p.wait(time.Duration(offset) * time.Second)
			crash := p.keepAnnounced("edge/1")
			p.wait(2*beat + soon) // no listing has shown its last heartbeat yet
			crash()
			p.set(closed, "edge")
			p.wait(2 * ttl)
			p.expect("edge", discovered, refused)
		})
	}
}

func TestSuccessorThatOpensItsPortFirstLeavesNoRevivedInstance(t *testing.T) {
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		p.set(serving, "edge")
		p.announce("edge/1")
		p.wait(poll)
		p.set(closed, "edge")
		p.wait(2 * time.Second)
		p.set(serving, "edge")
		p.wait(2 * time.Second)
		p.announce("edge/2")
		p.wait(poll)
		p.withdraw("edge/2")
		p.set(closed, "edge")
		p.wait(time.Second)
		p.expect("edge", discovered, refused, recovered, unregistered)
	})
}

func TestCrashJustAfterAReturnIsKnownAtOnce(t *testing.T) {
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		p.set(serving, "edge")
		p.announce("edge/1")
		p.wait(poll)
		p.set(hanging, "edge")
		p.wait(hang + time.Second)
		p.set(serving, "edge")
		p.wait(soon)
		p.set(closed, "edge")
		p.wait(soon)
		p.expect("edge", discovered, unresponsive, recovered, refused)

		p.wait(2 * time.Minute) // a long outage must not have slowed the probe
		p.announce("edge/2")
		p.set(serving, "edge")
		p.wait(time.Second + soon)
		p.set(closed, "edge")
		p.wait(soon)
		p.expect("edge", discovered, unresponsive, recovered, refused, recovered, refused)
	})
}

func TestNewLeaderKnowsACrashFromBeforeItsTerm(t *testing.T) {
	withProbes(t, 3, func(_ *testing.T, p *probedFleet) {
		p.startStock("young", serving)
		p.wait(stockBeat)
		p.stop()
		p.die(closed, "young")
		p.restart()
		p.expect("young", registered, refused)
	})
}

func TestProbeWritesOnlyTheStatusOfAMirroredRow(t *testing.T) {
	var py python
	withProbes(t, 0, func(t *testing.T, p *probedFleet) {
		py.run(p.fleet)
		p.set(serving, "edge")
		stop := py.takeHeartbeats(p.fleet)
		p.wait(time.Minute + time.Second)
		want, _ := p.db.Row("edge")
		want.Status = domain.Lost
		p.set(hanging, "edge")
		p.wait(hang)
		if got, _ := p.db.Row("edge"); !reflect.DeepEqual(got, want) {
			t.Errorf("row = %+v, want %+v", got, want)
		}
		p.set(serving, "edge")
		p.wait(2 * time.Second)
		p.expect("edge", "ALIVE/MIRRORED", unresponsive) // only Backend.AI brings it back
		p.wait(stockBeat)

		stop()
		p.set(dropping, "edge")
		p.wait(deadHost)
		p.expect("edge", "ALIVE/MIRRORED", unresponsive, "ALIVE/MIRRORED", unresponsive)
		p.expectLoss("edge", true, "heartbeat was late")
	}, py.attach)
}

func TestProbeAndKeepaliveTogetherKnowASidecarsHostDead(t *testing.T) {
	var py python
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		py.run(p.fleet)
		stop := py.takeHeartbeats(p.fleet)
		p.wait(2 * time.Second)
		p.set(serving, "edge")
		sidecar := p.runAnnouncer("edge")
		p.wait(time.Minute)
		cut(true, sidecar) // only the sidecar
		p.wait(time.Minute)
		cut(false, sidecar)
		p.wait(time.Minute - time.Second)
		p.expect("edge", "ALIVE/MIRRORED")

		cut(true, sidecar)
		stop()
		p.set(dropping, "edge")
		p.wait(5 * time.Second)
		p.expect("edge", "ALIVE/MIRRORED", unresponsive)
		p.expectLoss("edge", true, "keepalive lapsed")
	}, py.attach)
}

func TestProbeEndsASidecarThatDoesNotWatchItsWorker(t *testing.T) {
	var py python
	withProbes(t, 0, func(_ *testing.T, p *probedFleet) {
		py.run(p.fleet)
		stop := py.takeHeartbeats(p.fleet)
		p.wait(2 * time.Second)
		p.set(serving, "edge")
		p.runAnnouncer("edge")
		p.wait(time.Minute)
		stop()
		p.set(closed, "edge")
		p.wait(soon)
		p.restart()
		p.wait(5 * time.Minute)
		p.expect("edge", "ALIVE/MIRRORED", refused)

		py.takeHeartbeats(p.fleet)
		p.wait(5 * time.Second)
		p.set(serving, "edge")
		p.wait(5 * time.Minute)
		p.expect("edge", "ALIVE/MIRRORED", refused, recovered)
	}, py.attach)
}
