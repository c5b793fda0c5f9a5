package liveness

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	grace      = 90 * time.Second
	staleAfter = 300 * time.Second
	ttl        = 180 * time.Second

	never = time.Duration(-1)
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func second(n int) time.Duration { return time.Duration(n) * time.Second }

// An observation is made at a second, which is also the order of its reading.
type observation func(*Instance) Effects

func timed(now, beat int) Record {
	return Record{Order: uint64(now), AskedAt: at(now), Digest: 1, HeartbeatAt: at(beat), TTL: ttl, StaleAfter: staleAfter}
}

func untimed(now, beat int) Record {
	r := timed(now, beat)
	r.TTL = 0
	return r
}

func leased(now, beat int) Record {
	r := untimed(now, beat)
	r.Leased = true
	return r
}

func edited(r Record) Record {
	r.Digest++
	return r
}

// read finds a record and, if asked to, decodes it as authority's.
func read(r Record, authority string) observation {
	return func(i *Instance) Effects {
		if effects := i.Found(r, r.AskedAt); !effects.Decode {
			return effects
		}
		return i.Decoded(r, authority, r.AskedAt)
	}
}

func absent(now int) observation {
	return func(i *Instance) Effects { return i.Absent(uint64(now), false, at(now)) }
}

func probed(now int, trust Trust) observation {
	return func(i *Instance) Effects { return i.Probed(uint64(now), trust, at(now)) }
}

func doubtUntil(seconds int) Trust { return Trust{HoldUntil: at(seconds)} }

func beaten(beat int) observation { return func(i *Instance) Effects { return i.Beaten(at(beat)) } }

func listed(now int, shown, forced bool) observation {
	return func(i *Instance) Effects { return i.Listed(uint64(now), shown, forced) }
}

func goodbye(authority string) observation {
	return func(i *Instance) Effects { return i.Goodbye(authority) }
}

func becomes(instance Instance) observation {
	return func(i *Instance) Effects { *i = instance; return Effects{} }
}

func restoreStale(beat int) observation {
	return func(i *Instance) Effects { i.RestoreStale(at(beat).UnixMicro()); return Effects{} }
}

func TestTransitions(t *testing.T) {
	type steps = []observation
	var (
		trusted, down = Trust{}, Trust{Failure: errors.New("refused")}
		seen          = Effects{Seen: true}
		missing       = Effects{Ended: "a", Reason: domain.Missing}
		expired       = Effects{Ended: "a", Reason: domain.HeartbeatExpired, MarkStale: true}

		live     = steps{read(timed(1, 1), "a")}
		suspect  = slices.Concat(live, steps{absent(10)})
		held     = slices.Concat(suspect, steps{probed(10, doubtUntil(100))})
		ended    = slices.Concat(suspect, steps{probed(10, trusted)})
		departed = slices.Concat(live, steps{goodbye("a")})
		unusable = steps{read(timed(1, 1), "")}
		ageing   = steps{read(untimed(1, 1), "a")}
		silent   = slices.Concat(ageing, steps{read(untimed(301, 1), "a")})
		stale    = slices.Concat(silent, steps{probed(301, trusted)})
		stored   = steps{becomes(Stored("a"))}
		heldFour = slices.Concat(held, steps{probed(100, doubtUntil(200)), probed(200, doubtUntil(300)), probed(300, doubtUntil(400))})
	)
	foundAgain := untimed(310, 1)
	foundAgain.AskedAt = foundAgain.AskedAt.Add(time.Second / 2)
	for name, c := range map[string]struct {
		given    steps
		when     observation
		state    State
		effects  Effects
		deadline time.Duration
	}{
		"a new record is read again after its TTL": {nil, live[0], Live, seen, second(1) + ttl + expiryMargin},
		"a leased record has no deadline":          {nil, read(leased(1, 1), "a"), Live, seen, never},
		"an untimed record is timed by us":         {nil, ageing[0], Live, seen, second(301)},
		"a new bad record does not count":          {nil, unusable[0], Unusable, Effects{}, second(1) + ttl + expiryMargin},
		"a reading older than a listing is void":   {steps{becomes(Unlisted(5))}, read(timed(4, 4), "a"), Unknown, Effects{}, never},
		"an old heartbeat is stale at first sight": {nil, read(untimed(400, 1), "a"), Stale, Effects{MarkStale: true}, never},
		"an old heartbeat with a TTL is not":       {nil, read(timed(400, 1), "a"), Live, seen, second(400) + ttl + expiryMargin},
		"nor is that of a stored instance":         {stored, read(untimed(400, 1), "a"), Live, seen, second(700)},

		"a heartbeat moves the deadline":       {live, read(timed(60, 60), "a"), Live, Effects{Heartbeat: true}, second(60) + ttl + expiryMargin},
		"a new spec is saved":                  {live, read(edited(timed(2, 1)), "a"), Live, seen, second(2) + ttl + expiryMargin},
		"a bad spec keeps the last good one":   {live, read(edited(timed(2, 1)), ""), Live, Effects{}, second(2) + ttl + expiryMargin},
		"a new authority moves the instance":   {live, read(edited(timed(2, 1)), "b"), Live, Effects{Seen: true, Ended: "a", Reason: domain.Missing}, second(2) + ttl + expiryMargin},
		"a hinted heartbeat moves no deadline": {live, beaten(60), Live, Effects{Heartbeat: true}, second(1) + ttl + expiryMargin},
		"an unlisted record is only read":      {live, listed(5, false, false), Live, Effects{Read: true}, second(1) + ttl + expiryMargin},
		"an older absence is void":             {live, absent(0), Live, Effects{}, second(1) + ttl + expiryMargin},
		"a probe alone ends nothing":           {live, probed(10, trusted), Live, Effects{}, second(1) + ttl + expiryMargin},
		"absence alone ends nothing":           {live, absent(10), Suspect, Effects{}, second(11)},
		"a mended record starts to count":      {unusable, read(edited(timed(2, 1)), "a"), Live, seen, second(2) + ttl + expiryMargin},
		"a bad record goes without evidence":   {unusable, absent(10), Ended, Effects{}, never},

		"a listing does not put off its read":    {slices.Concat(silent, steps{absent(310)}), read(foundAgain, "a"), Suspect, Effects{}, second(311)},
		"a listed suspect is read again":         {silent, listed(301, true, false), Suspect, Effects{Read: true}, second(302)},
		"a trusted registry ends a suspect":      {suspect, probed(10, trusted), Ended, missing, never},
		"a registry in doubt holds it":           {suspect, probed(10, doubtUntil(100)), Held, Effects{}, second(100)},
		"an unavailable one decides nothing":     {suspect, probed(10, down), Suspect, Effects{}, second(11)},
		"a probe from before the read is void":   {suspect, probed(9, trusted), Suspect, Effects{}, second(11)},
		"a record that is back clears a suspect": {suspect, read(timed(11, 1), "a"), Live, Effects{}, second(11) + ttl + expiryMargin},

		"a record that is back ends a hold":        {held, read(timed(50, 50), "a"), Live, Effects{Heartbeat: true}, second(50) + ttl + expiryMargin},
		"a hinted heartbeat only asks for a read":  {held, beaten(50), Held, Effects{Read: true}, second(100)},
		"a listing leaves a hold alone":            {held, listed(50, false, false), Held, Effects{}, second(100)},
		"a forced listing reads a held record":     {held, listed(50, false, true), Held, Effects{Read: true}, second(100)},
		"a running hold is not extended":           {held, probed(50, doubtUntil(140)), Held, Effects{}, second(100)},
		"a hold ends with the doubt":               {held, probed(100, doubtUntil(100)), Ended, missing, never},
		"a hold outlasts an outage":                {held, probed(500, down), Held, Effects{}, second(100)},
		"a later disturbance starts another hold":  {held, probed(100, doubtUntil(140)), Held, Effects{}, second(140)},
		"the fourth hold runs to its end":          {heldFour, probed(399, doubtUntil(500)), Held, Effects{}, second(400)},
		"there is no fifth hold":                   {heldFour, probed(400, doubtUntil(500)), Ended, missing, never},
		"a record that was back has four holds":    {slices.Concat(heldFour, steps{read(timed(350, 350), "a"), absent(360)}), probed(360, doubtUntil(450)), Held, Effects{}, second(450)},
		"a goodbye ends a hold":                    {held, goodbye("a"), Ended, Effects{}, never},
		"another worker's goodbye ends nothing":    {held, goodbye("b"), Held, Effects{}, second(100)},
		"no reading undoes a goodbye":              {departed, read(timed(999, 999), "a"), Ended, Effects{}, never},
		"no hint is read after a goodbye":          {departed, beaten(999), Ended, Effects{}, never},
		"an equally old reading revives nothing":   {ended, read(timed(10, 1), "a"), Ended, Effects{}, never},
		"nor does one older than a later listing":  {slices.Concat(ended, steps{listed(20, false, false)}), read(timed(15, 15), "a"), Ended, Effects{}, never},
		"a newer reading revives a missing record": {ended, read(timed(11, 11), "a"), Live, seen, second(11) + ttl + expiryMargin},

		"an unchanged untimed record keeps its deadline": {ageing, read(untimed(300, 1), "a"), Live, Effects{}, second(301)},
		"a changed one is timed afresh, on our clock":    {ageing, read(untimed(300, -9999), "a"), Live, Effects{Heartbeat: true}, second(600)},
		"at its deadline it is a suspect":                {ageing, read(untimed(301, 1), "a"), Suspect, Effects{}, second(302)},
		"silence in a trusted registry is staleness":     {silent, probed(301, trusted), Stale, expired, never},
		"silence in a registry in doubt is held":         {silent, probed(301, doubtUntil(350)), Held, Effects{}, second(350)},
		"a stale record stays stale":                     {stale, read(untimed(900, 1), "a"), Stale, Effects{}, never},
		"until its heartbeat changes":                    {stale, read(untimed(900, 2), "a"), Live, Effects{Seen: true, ClearStale: true}, second(1200)},
		"or it gets a TTL":                               {stale, read(timed(900, 1), "a"), Live, Effects{Seen: true, ClearStale: true}, second(900) + ttl + expiryMargin},
		"its mark goes with it":                          {stale, absent(900), Ended, Effects{ClearStale: true}, never},
		"a restored mark holds, whatever the clocks":     {steps{restoreStale(5)}, read(untimed(6, 5), "a"), Stale, Effects{}, never},
		"a mark that was saved alone ends its instance":  {slices.Concat(stored, steps{restoreStale(5)}), read(untimed(6, 5), "a"), Stale, Effects{Ended: "a", Reason: domain.HeartbeatExpired}, never},
	} {
		var instance Instance
		for _, observe := range c.given {
			observe(&instance)
		}
		effects, deadline := c.when(&instance), never
		if !instance.Deadline().IsZero() {
			deadline = instance.Deadline().Sub(start)
		}
		if diff := cmp.Diff(c.effects, effects); instance.State() != c.state || deadline != c.deadline || diff != "" {
			t.Errorf("%s: %v until %v, want %v until %v; effects (-want +got):\n%s", name, instance.State(), deadline, c.state, c.deadline, diff)
		}
	}
}
