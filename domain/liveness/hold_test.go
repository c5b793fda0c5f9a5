package liveness

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestTrust(t *testing.T) {
	type step func(*Trust)
	identity := func(name string, revision int64) domain.RegistryIdentity {
		return domain.RegistryIdentity{Name: name, Revision: revision}
	}
	answer := func(now int, name string, revision int64) step {
		return func(t *Trust) { t.Answered(t.Identity, identity(name, revision), at(now)) }
	}
	overtaken := func(t *Trust) { t.Answered(identity("a", 5), identity("a", 6), at(2)) }
	failure := func(t *Trust) { t.Failed(errors.New("refused"), at(1)) }
	// The database's clock is an hour ahead of the old leader's, and two ahead of the new one's.
	newLeader := func(now int) step {
		return func(t *Trust) {
			saved := t.Saved("backend", time.Hour)
			saved.HoldUntil = saved.HoldUntil.Add(time.Hour)
			*t = Trust{Grace: grace}
			t.Restore(saved, true, 2*time.Hour, at(now))
		}
	}
	first := answer(0, "a", 5)
	for name, c := range map[string]struct {
		steps     []step
		now       int
		want      TrustState
		holdUntil int
		reason    string
	}{
		"steady answers":              {[]step{first, answer(2, "a", 9)}, 2, Trusted, 0, ""},
		"a failure":                   {[]step{first, failure}, 1, Unavailable, 0, ""},
		"the end of an outage":        {[]step{first, failure, answer(2, "a", 5)}, 2, InDoubt, 92, "unavailable"},
		"a stall":                     {[]step{first, answer(3, "a", 5)}, 3, InDoubt, 93, "stalled for 3s"},
		"a new identity":              {[]step{first, answer(1, "b", 9)}, 90, InDoubt, 91, "flushed"},
		"the end of the grace":        {[]step{first, answer(1, "b", 9)}, 91, Trusted, 91, "flushed"},
		"a second disturbance":        {[]step{first, answer(1, "b", 9), answer(2, "b", 1)}, 91, InDoubt, 92, "earlier revision"},
		"an answer that is overtaken": {[]step{first, answer(1, "a", 9), overtaken, answer(3, "a", 9)}, 3, Trusted, 0, ""},
		"a forced end":                {[]step{first, answer(1, "b", 9), (*Trust).EndHold}, 1, Trusted, 0, ""},
		"a backend that was removed":  {[]step{first, newLeader(1), answer(1, Unconfigured, 0)}, 1, InDoubt, 91, "no longer configured"},

		"a new leader":                        {[]step{first, newLeader(60), answer(60, "a", 5)}, 60, Trusted, 0, ""},
		"a new leader during a hold":          {[]step{first, answer(1, "b", 5), newLeader(60), answer(60, "b", 5)}, 60, InDoubt, 91, "flushed"},
		"a new leader after an outage":        {[]step{first, failure, newLeader(60), answer(60, "a", 5)}, 60, InDoubt, 150, "unavailable"},
		"two new leaders after an outage":     {[]step{first, failure, newLeader(30), newLeader(60), answer(60, "a", 5)}, 60, InDoubt, 150, "unavailable"},
		"a new leader after a restore":        {[]step{first, newLeader(60), answer(60, "a", 4)}, 60, InDoubt, 150, "earlier revision"},
		"instances, and no identity recorded": {[]step{newLeader(60), answer(60, "a", 5)}, 60, InDoubt, 150, "not recorded"},
	} {
		trust := Trust{Grace: grace}
		for _, step := range c.steps {
			step(&trust)
		}
		rightHold := trust.HoldUntil.IsZero() && trust.HoldReason == ""
		if c.holdUntil != 0 {
			rightHold = trust.HoldUntil.Equal(at(c.holdUntil)) && strings.Contains(trust.HoldReason, c.reason)
		}
		if got := trust.State(at(c.now)); got != c.want || !rightHold {
			t.Errorf("%s: state %d, held until %v because %q; want %d, second %d and %q", name, got, trust.HoldUntil, trust.HoldReason, c.want, c.holdUntil, c.reason)
		}
	}
}
