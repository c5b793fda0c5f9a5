package domain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

func withdrawal(id string, reason domain.Reason) domain.Intent {
	intent := goodbye(id)
	intent.Goodbyes[0].Reason = reason
	return intent
}

func verdict(ids ...string) domain.Intent {
	probe := domain.Probe{URL: portSpec().APIURL(), Trusted: true, Ended: ids}
	return domain.Intent{Probes: []domain.ProbeReport{{Probe: probe, Verdict: domain.Refused, Seen: "the probe was refused", EndsRow: true}}}
}

// step is an intent, or a change that somebody else makes.
type step func(*life)

func do(intents ...domain.Intent) step { return func(l *life) { l.apply(intents...) } }

func theyWrite(status domain.Status, nodes int) step {
	return func(l *life) {
		l.Row.Status, l.Row.Nodes = status, nodes
		l.apply(domain.Intent{})
	}
}

func later(d time.Duration) step { return func(l *life) { l.setting.Now = l.setting.Now.Add(d) } }

func TestALossIsUnexpectedUntilSomethingSaysThatItWasMeant(t *testing.T) {
	join, crash := do(seen(instance(redis, "a"))), do(withdrawal("a", domain.Refused))
	cordon := do(domain.Intent{Cordon: &domain.Cordon{}})
	both := goodbye("a")
	both.Goodbyes = append(withdrawal("a", domain.Refused).Goodbyes, both.Goodbyes...)
	for name, c := range map[string]struct {
		// theirs starts from an ALIVE row of Backend.AI's, with three nodes.
		theirs     bool
		steps      []step
		reason     domain.Reason
		unexpected bool
	}{
		"crash":                          {false, []step{join, crash}, domain.Refused, true},
		"expiry":                         {false, []step{join, do(ended(redis, "a", domain.Missing))}, domain.Missing, true},
		"verdict":                        {false, []step{join, do(verdict("a"))}, domain.Refused, true},
		"goodbye":                        {false, []step{join, do(goodbye("a"))}, domain.Unregistered, false},
		"goodbye after the refusal":      {false, []step{join, crash, do(goodbye("a"))}, domain.Refused, false},
		"goodbye after the verdict":      {false, []step{join, do(verdict("a"), goodbye("a"))}, domain.Refused, false},
		"goodbye with the refusal":       {false, []step{join, do(both)}, domain.Unregistered, false},
		"goodbye of another instance":    {false, []step{join, crash, do(goodbye("z"))}, domain.Refused, true},
		"the withdrawal repeated":        {false, []step{join, crash, crash}, domain.Refused, true},
		"cordoned before":                {false, []step{join, cordon, crash, do(domain.Intent{Uncordon: true})}, domain.Refused, false},
		"cordoned after":                 {false, []step{join, crash, cordon}, domain.Refused, true},
		"retired":                        {false, []step{join, crash, do(domain.Intent{Retire: true})}, domain.Retired, false},
		"a crash after a clean stop":     {false, []step{do(seen(instance(redis, "z")), goodbye("z")), join, crash}, domain.Refused, true},
		"LOST at first look":             {true, []step{theyWrite(domain.Lost, 3)}, domain.Mirrored, false},
		"their timeout":                  {true, []step{do(domain.Intent{}), theyWrite(domain.Lost, 3)}, domain.Mirrored, true},
		"their DELETE":                   {true, []step{do(domain.Intent{}), theyWrite(domain.Lost, 0)}, domain.Mirrored, false},
		"a verdict on their row":         {true, []step{do(domain.Intent{}, verdict())}, domain.Refused, true},
		"their DELETE after the verdict": {true, []step{do(domain.Intent{}, verdict()), theyWrite(domain.Lost, 2)}, domain.Refused, false},
		"their timeout after a DELETE that left nodes": {
			true, []step{do(domain.Intent{}), theyWrite(domain.Alive, 2), later(45 * time.Second), theyWrite(domain.Lost, 2)}, domain.Mirrored, false,
		},
		"a crash long after a DELETE": {true, []step{do(domain.Intent{}), theyWrite(domain.Alive, 2), later(time.Minute), do(verdict())}, domain.Refused, true},
		"a crash after a restart":     {true, []step{do(domain.Intent{}), theyWrite(domain.Alive, 2), theyWrite(domain.Alive, 3), do(verdict())}, domain.Refused, true},
		"their row is deleted":        {true, []step{do(domain.Intent{}), func(l *life) { l.Row = nil }, do(domain.Intent{})}, domain.Mirrored, false},
	} {
		l := newLife()
		if c.theirs {
			l = withForeignRow(domain.Alive)
			l.setting.Shared, l.setting.BackendAIVouches = true, true
		}
		for _, step := range c.steps {
			step(l)
		}
		w, last := l.Worker, l.events[len(l.events)-1]
		if w.Status == domain.Alive || w.StatusReason != c.reason || w.LostUnexpectedly() != c.unexpected || last.LostUnexpectedly != c.unexpected {
			t.Errorf("%s: %v, unexpectedly = %v, last event %+v; want %s and %v", name, l.statuses(), w.LostUnexpectedly(), last, c.reason, c.unexpected)
		}
		if said := strings.Contains(w.Explain(false), "Nothing says that this was meant"); said != c.unexpected {
			t.Errorf("%s: explained as %q", name, w.Explain(false))
		}
	}
}

func TestAnAccountThatAnOlderCoordinatorLeftBehindIsNotBelieved(t *testing.T) {
	l := newLife()
	l.apply(seen(instance(redis, "a")), withdrawal("a", domain.Refused))
	w := l.Worker
	w.StatusReason, w.StatusChangedAt = domain.Unregistered, w.StatusChangedAt.Add(time.Hour)
	if w.LostUnexpectedly() || strings.Contains(w.Explain(false), "refused") {
		t.Errorf("a later loss has the earlier one's account: %s", w.Explain(false))
	}
}

func TestAVerdictEndsOnlyTheInstancesAtItsAddressAndCanBeCancelled(t *testing.T) {
	l := newLife()
	l.apply(seen(instance(redis, "elsewhere", onHost("y"))), seen(instance(redis, "a"), instance(etcd, "a")), verdict("a"))
	if w := l.Worker; w.Status != domain.Alive || w.Nodes != 1 || w.Spec.Hostname != "y" {
		t.Errorf("worker = %+v, want it ALIVE with the other instance's spec", w)
	}
	if again := l.apply(verdict("a")); again.Save {
		t.Errorf("repeating the verdict saved %+v", again)
	}
	l.apply(ended(redis, "elsewhere", domain.Missing), seen(instance(redis, "a")), verdict())
	if got, want := l.statuses(), []string{"ALIVE/DISCOVERED", "LOST/MISSING", "ALIVE/RECOVERED"}; !slices.Equal(got, want) {
		t.Errorf("history = %v, want %v", got, want)
	}
}

func TestAnyWordOfFailureIsAWithdrawalReason(t *testing.T) {
	for text, want := range map[string]domain.Reason{"": "", "refused": domain.Refused, "UNRESPONSIVE": domain.Unresponsive, "UNREGISTERED": domain.Unhealthy, "\x00": domain.Unhealthy} {
		if got := domain.WithdrawalReason(text); got != want {
			t.Errorf("WithdrawalReason(%q) = %q, want %q", text, got, want)
		}
	}
}
