package application_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// hang is how long a probe needs to see one: an interval and a timeout.
const hang = application.DefaultProbeInterval + application.DefaultProbeTimeout

func (f *fleet) runSidecar(n *network, authority string, policy application.HealthPolicy) *announcer {
	n.set(serving, authority)
	sidecar := f.runAnnouncer(authority, func(c *application.AnnouncerConfig) { c.Health, c.HealthPolicy = n.Probe(urlOf(authority)), policy })
	f.wait(poll)
	return sidecar
}

func TestSidecarWithdrawsWithWhatItSaw(t *testing.T) {
	for name, c := range map[string]struct {
		fault            condition
		policy           application.HealthPolicy
		notBefore, after time.Duration
		want             string
	}{
		"crash":                 {fault: closed, after: time.Millisecond, want: refused},
		"hang":                  {fault: hanging, notBefore: 2900 * time.Millisecond, after: hang, want: unresponsive},
		"bad answers":           {fault: failing, notBefore: 1900 * time.Millisecond, after: 3 * time.Second, want: unhealthy},
		"crash, five tolerated": {closed, application.HealthPolicy{Failures: 6}, 3900 * time.Millisecond, 5 * time.Second, refused},
		"hang, short timeout":   {hanging, application.HealthPolicy{Interval: soon, Timeout: 2 * soon}, soon, 3 * soon, unresponsive},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				var n network
				f.runSidecar(&n, "edge", c.policy)
				first := f.worker("edge").Instances[0].InstanceID
				if n.set(c.fault, "edge"); c.notBefore > 0 {
					f.wait(c.notBefore)
					f.expect("edge", discovered)
				}
				f.wait(c.after - c.notBefore)
				f.expect("edge", discovered, c.want)
				f.expectLoss("edge", true, "its announcer")
				n.set(serving, "edge")
				f.wait(time.Second)
				f.expect("edge", discovered, c.want, recovered)
				if f.worker("edge").Instances[0].InstanceID == first {
					t.Error("it recovered under the id that had said goodbye")
				}
			})
		})
	}
}

func TestSidecarAnnouncesTheSpecThatItsWorkerRestartedWith(t *testing.T) {
	for name, c := range map[string]struct {
		unchecked bool
		policy    application.HealthPolicy
		story     []string
	}{
		"withdrawn meanwhile":  {story: []string{discovered, refused, recovered}},
		"restart is tolerated": {policy: application.HealthPolicy{Failures: 30}, story: []string{discovered}},
		"no health check":      {unchecked: true, story: []string{discovered}},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				var n network
				var file atomic.Pointer[domain.Record]
				first, second := recordOf("edge"), recordOf("edge")
				second.Spec.PortRange = domain.PortRange{Start: 7000, End: 7009}
				file.Store(&first)
				n.set(serving, "edge")
				f.runAnnouncer("edge", func(config *application.AnnouncerConfig) {
					config.Reread = func() (domain.Record, error) { return *file.Load(), nil }
					if !c.unchecked {
						config.Health, config.HealthPolicy = n.Probe(urlOf("edge")), c.policy
					}
				})
				wantPorts := func(when string, want domain.Record) {
					t.Helper()
					if f.wait(poll); f.worker("edge").Spec.PortRange != want.Spec.PortRange {
						t.Errorf("%s: ports = %v, want %v", when, f.worker("edge").Spec.PortRange, want.Spec.PortRange)
					}
				}
				restart := func() {
					n.set(closed, "edge")
					f.wait(3 * time.Second)
					n.set(serving, "edge")
					f.wait(2 * time.Second)
				}
				wantPorts("at first", first)
				if file.Store(&second); !c.unchecked {
					wantPorts("before the restart", first)
				}
				restart()
				wantPorts("after the restart", second)
				f.expect("edge", c.story...)

				file.Store(&domain.Record{Authority: "edge"})
				restart()
				wantPorts("with an invalid record", second)

				file.Store(new(recordOf("renamed")))
				restart()
				if f.wait(poll); f.worker("edge").Status != domain.Lost || f.worker("renamed").Status != domain.Alive {
					t.Errorf("after a renaming, edge is %s and renamed %s", f.worker("edge").Status, f.worker("renamed").Status)
				}
			})
		})
	}
}

func TestAHangIsNoRestartButAnOperatorCanAskForTheFile(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		var n network
		edited := recordOf("edge")
		edited.Spec.APIPort++
		n.set(serving, "edge")
		sidecar, err := application.NewAnnouncer(application.AnnouncerConfig{
			Record: recordOf("edge"), Stores: []ports.Announcer{f.registry}, Health: n.Probe(urlOf("edge")), Log: f.config.Log,
			Reread: func() (domain.Record, error) { return edited, nil },
		})
		f.must(err)
		f.background(func(ctx context.Context) { f.must(sidecar.Run(ctx)) })
		for _, state := range []condition{serving, hanging, serving} {
			n.set(state, "edge")
			f.wait(poll)
		}
		if w := f.worker("edge"); w.StatusReason != domain.Recovered || w.Spec.APIPort == edited.Spec.APIPort {
			t.Errorf("after a hang: %s, port %d", w.StatusReason, w.Spec.APIPort)
		}
		sidecar.Reread()
		if f.wait(time.Second); f.worker("edge").Spec.APIPort != edited.Spec.APIPort {
			t.Error("the file was not read when that was asked for")
		}
	})
}

func TestSidecarWaitsForItsSuccesses(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		var n network
		f.runSidecar(&n, "edge", application.HealthPolicy{Successes: 15})
		f.expect("edge")
		f.wait(5 * time.Second)
		f.expect("edge", discovered)
	})
}

func TestStoppingTheSidecarAfterItsWorkerShowsThatTheStopWasMeant(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		var n network
		sidecar := f.runSidecar(&n, "edge", application.HealthPolicy{})
		n.set(closed, "edge")
		f.wait(time.Minute)
		f.restart()
		f.expectLoss("edge", true, "refused")
		sidecar.stop(context.Canceled)
		f.expectLoss("edge", false, "goodbye came afterwards")
		events := f.events()
		if loss, excuse := events[1], events[len(events)-1]; !loss.LostUnexpectedly || loss.Note == "" || excuse.LostUnexpectedly || excuse.Kind != domain.InstancesEvent {
			t.Errorf("history = %+v, want an unexpected loss and then its excuse", events)
		}
	})
}

// Backend.AI counts a DELETE in nodes, and marks the row LOST with the last.
func (f *fleet) deleteAtBackendAI(authority string) {
	row, _ := f.db.Row(authority)
	if row.Nodes--; row.Nodes == 0 {
		row.Status = domain.Lost
	}
	f.db.SetRow(authority, &row)
}

func TestWithdrawalOutranksBackendAIUntilItHearsFromTheWorker(t *testing.T) {
	var p python
	withFleet(t, func(t *testing.T, f *fleet) {
		var n network
		p.run(f)
		stop := p.takeHeartbeats(f)
		f.wait(2 * time.Second)
		f.runSidecar(&n, "edge", application.HealthPolicy{})
		before, _ := f.db.Row("edge")
		n.set(closed, "edge")
		f.wait(time.Millisecond)
		f.expect("edge", "ALIVE/MIRRORED", refused)
		if row, _ := f.db.Row("edge"); row.Nodes != 1 || !row.UpdatedAt.Equal(before.UpdatedAt) {
			t.Errorf("row = %+v, want only its status changed from %+v", row, before)
		}
		f.wait(time.Minute) // the health URL is wrong, and heartbeats go on
		f.expect("edge", "ALIVE/MIRRORED", refused, "ALIVE/MIRRORED")
		f.expectWarnings("edge", domain.Unreachable)

		n.set(serving, "edge")
		f.wait(2 * time.Second)
		f.expectWarnings("edge")
		n.set(closed, "edge")
		stop()
		f.wait(time.Second)
		f.expectLoss("edge", true, "refused")
		f.deleteAtBackendAI("edge")
		f.wait(time.Minute)
		f.expectLoss("edge", false, "deregistered")
		f.expect("edge", "ALIVE/MIRRORED", refused, "ALIVE/MIRRORED", refused)
	}, p.attach)
}

func TestWithdrawalIsRepeatedUntilTheRegistryTakesIt(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		var n network
		f.runSidecar(&n, "edge", application.HealthPolicy{})
		f.registry.Fail(errRefused)
		n.set(closed, "edge")
		f.wait(time.Minute)
		f.registry.Fail(nil)
		f.wait(3 * time.Second)
		f.expect("edge", discovered, refused)
	})
}
