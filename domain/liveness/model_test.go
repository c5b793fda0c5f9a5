package liveness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// model is one record in a registry, and a database that follows the effects.
// What is observed of the record arrives late, in any order and any number of times.
type model struct {
	*testing.T
	random *rand.Rand
	now    time.Time
	trace  []string

	// The truth. record is nil while there is none, and authority is empty if it is bad.
	record    *Record
	authority string
	order     uint64
	trust     Trust

	instance Instance
	inFlight []message
	// newest is the latest reading to have arrived.
	newest reading
	// counted and marked are the database's; departed is set by a goodbye.
	counted          string
	marked, departed bool
	reached          map[State]bool
}

type reading struct {
	order     uint64
	record    *Record
	authority string
}

type message struct {
	name    string
	deliver func() Effects
}

func (m *model) failf(format string, args ...any) {
	m.Helper()
	m.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(m.trace, "\n"))
}

func (m *model) change() {
	switch r := m.random; r.IntN(12) {
	case 0, 1:
		m.record = &Record{Digest: r.Uint64(), HeartbeatAt: m.now.Add(second(r.IntN(1200) - 600)), StaleAfter: staleAfter}
		m.record.TTL, m.record.Leased = []time.Duration{0, ttl}[r.IntN(2)], r.IntN(4) == 0
		m.authority = []string{"a", "a", "b", ""}[r.IntN(4)]
		if m.record.TTL > 0 && r.IntN(3) == 0 {
			m.record.Keepalive = Keepalive{Claim: second(4), Present: r.IntN(3) > 0, Left: second(3)}
		}
	case 2, 3:
		if m.record != nil {
			m.record = new(*m.record)
			m.record.Keepalive.Present = r.IntN(3) > 0
			m.record.HeartbeatAt = m.record.HeartbeatAt.Add(time.Minute)
		}
	case 4, 5:
		m.record = nil
	case 6, 7:
		m.trust = Trust{HoldUntil: m.now.Add(grace)}
	case 8:
		m.trust.Failure = errors.New("refused")
	default:
		m.now = m.now.Add(second(r.IntN(200)))
	}
}

// read returns what a read by name sees now, and what the probe after it does.
func (m *model) read() (read, probe message) {
	m.order++
	r, askedAt, trust := reading{m.order, m.record, m.authority}, m.now, m.trust
	read = message{fmt.Sprintf("reading %d of %q: %+v", r.order, r.authority, r.record), func() Effects {
		if r.order > m.newest.order {
			m.newest = r
		}
		if r.record == nil {
			return m.instance.Absent(r.order, false, m.now)
		}
		record := *r.record
		record.Order, record.AskedAt = r.order, askedAt
		if effects := m.instance.Found(record, m.now); !effects.Decode {
			return effects
		}
		return m.instance.Decoded(record, r.authority, m.now)
	}}
	probe = message{fmt.Sprintf("probe after %d: %+v", r.order, trust), func() Effects {
		before := m.instance
		effects := m.instance.Probed(r.order, trust, m.now)
		if effects.Ended == "" {
			return effects
		}
		switch state := trust.State(m.now); {
		case state == Unavailable, state == InDoubt && !effects.Lapsed && (before.holds < maxHolds || m.now.Before(before.deadline)):
			m.failf("ended by a registry in state %d, in hold %d", state, before.holds)
		case r.order < m.newest.order:
			m.failf("ended by a probe older than reading %d", m.newest.order)
		case m.newest.record != nil && m.newest.record.Keepalive.lapsed() != effects.Lapsed:
			m.failf("ended with Lapsed = %v, against the newest reading", effects.Lapsed)
		case m.newest.record != nil && !effects.Lapsed && (!m.newest.record.untimed() || effects.Reason != domain.HeartbeatExpired):
			m.failf("ended as %s, though the newest reading has its record", effects.Reason)
		}
		return effects
	}}
	return read, probe
}

func (m *model) observe() {
	switch m.random.IntN(40) {
	case 0:
		m.inFlight = append(m.inFlight, message{"goodbye", func() Effects {
			if m.counted != "b" {
				m.counted, m.departed = "", true
			}
			return m.instance.Goodbye("a")
		}})
	case 1, 2, 3, 4:
		if record := m.record; record != nil {
			m.inFlight = append(m.inFlight, message{"beat", func() Effects { return m.instance.Beaten(record.HeartbeatAt) }})
		}
	default:
		read, probe := m.read()
		m.inFlight = append(m.inFlight, read, probe)
	}
}

// deliver delivers a message twice, and checks what must hold after any.
func (m *model) deliver(msg message) {
	effects := msg.deliver()
	state := m.instance.State()
	m.trace = append(m.trace, fmt.Sprintf("%s %s => %v %+v", m.now.Format(time.TimeOnly), msg.name, state, effects))
	m.reached[state] = true

	if effects.Ended != "" {
		if effects.Ended != m.counted {
			m.failf("ended an instance of %q, but %q has it", effects.Ended, m.counted)
		}
		if !effects.Seen && !strings.HasPrefix(msg.name, "probe") {
			m.failf("ended without a probe")
		}
		m.counted = ""
	}
	if effects.Seen {
		if m.counted = m.instance.Authority(); m.departed || m.newest.record == nil || m.counted != m.newest.authority {
			m.failf("saved %q, against a goodbye or the newest reading", m.counted)
		}
	}
	m.marked = effects.MarkStale || m.marked && !effects.ClearStale
	counts := state == Live || state == Suspect || state == Held
	if m.instance.Authority() != m.counted || counts != (m.counted != "") || m.marked != (state == Stale) {
		m.failf("%v, but the database counts it for %q and its mark is %v", state, m.counted, m.marked)
	}
	if counts && m.instance.Deadline().IsZero() && !m.newest.record.Leased {
		m.failf("%v with no deadline", state)
	}

	again := msg.deliver()
	if again.Read = false; again != (Effects{}) || m.instance.State() != state {
		m.failf("a repeat gave %v %+v", m.instance.State(), again)
	}
}

// settle reads at each deadline, in a registry that is disturbed again and again.
func (m *model) settle() {
	for giveUp := m.now.Add(staleAfter + (maxHolds+1)*grace); ; m.now = m.instance.Deadline() {
		m.trust = Trust{HoldUntil: m.now.Add(grace), uptime: m.now.Sub(start)}
		read, probe := m.read()
		m.deliver(read)
		m.deliver(probe)
		if deadline := m.instance.Deadline(); deadline.IsZero() || deadline.After(giveUp) {
			break
		}
	}
	there := m.record != nil && !m.record.untimed() && !m.record.Keepalive.lapsed() && !m.departed
	// A bad record keeps whichever worker it had.
	if there && m.authority != "" && m.counted != m.authority || !there && m.counted != "" {
		m.failf("settled as %v for %q; the record is %+v of %q", m.instance.State(), m.counted, m.record, m.authority)
	}
}

func TestObservationsInAnyOrderAndRepeated(t *testing.T) {
	reached := map[State]bool{}
	for seed := range uint64(1000) {
		m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), now: start, reached: reached, trace: []string{fmt.Sprint("seed ", seed)}}
		for range 80 {
			switch n := m.random.IntN(10); {
			case n < 3:
				m.change()
			case n < 5 || len(m.inFlight) == 0:
				m.observe()
			default: // mostly a recent one, which stays in flight
				back := min(int(m.random.ExpFloat64()*2), len(m.inFlight)-1)
				m.deliver(m.inFlight[len(m.inFlight)-1-back])
			}
		}
		m.settle()
	}
	if len(reached) != int(Ended)+1 {
		t.Errorf("the model reached only %v", reached)
	}
}
