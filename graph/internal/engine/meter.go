package engine

import (
	"context"
	"sync"
	"sync/atomic"
)

const (
	// maxValues is what the executor builds in about a second, and in about 100 MiB.
	maxValues = 1_000_000
	// maxAnswerBytes holds a full page of the largest records.
	maxAnswerBytes = 64 << 20
	// maxEventBytes is lower, since an event is copied as it is written.
	maxEventBytes = 16 << 20
)

// meter counts the true cost of one answer as it is built, and holds the turn and the
// room that the answer takes.
type meter struct {
	lanes          *lanes
	maxBytes       int
	values, bytes  atomic.Int64
	fields, errors atomic.Int64
	// refusal is set once the answer has been given up.
	refusal atomic.Pointer[error]
	// roots and resolvers each let one field run at a time. So an operation holds one
	// page and one connection, however many aliases it has.
	roots, resolvers chan struct{}
	// lastRoot is the result of the latest root field. roots guards it.
	lastRoot *root
	// yield lets a change go first.
	yield func()

	mu sync.Mutex // guards the rest
	// turns has the lanes in which it holds a turn, and lane has room for its answer.
	turns []*lane
	lane  *lane
	room  int64
}

// newMeter takes a lane in which the caller has taken a turn, or nil for a mutation.
func (e *Engine) newMeter(own *lane, maxBytes int) *meter {
	m := &meter{lanes: &e.lanes, maxBytes: maxBytes, lane: own, roots: make(chan struct{}, 1), resolvers: make(chan struct{}, 1), yield: func() {}}
	if own != nil {
		m.turns = []*lane{own}
	}
	if own != nil && own != e.lanes.events { // mutations and events are part of a change
		m.yield = e.yield
	}
	return m
}

type meterKey struct{}

func meterOf(ctx context.Context) *meter { return ctx.Value(meterKey{}).(*meter) }

// spend reports whether the answer may grow by that much. An answer that outgrows
// its estimate first waits for the heavy lane.
func (m *meter) spend(ctx context.Context, values, bytes int) bool {
	allValues, allBytes := m.values.Add(int64(values)), m.bytes.Add(int64(bytes))
	const fix = "ask for smaller pages, fewer fields or fewer aliases"
	switch {
	case allValues > maxValues:
		m.refuse(tooLarge("has an answer of more than %d values", maxValues, fix))
	case allBytes > int64(m.maxBytes):
		m.refuse(tooLarge("has an answer of more than %d MiB", m.maxBytes>>20, fix))
	case allValues > lightValues || allBytes > lightBytes:
		m.becomeHeavy(ctx)
	}
	return m.err() == nil
}

func (m *meter) becomeHeavy(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if heavy := m.lanes.heavy; m.lane != heavy && m.err() == nil {
		if err := acquire(ctx, heavy.turns, 1); err != nil {
			m.refuse(err)
			return
		}
		m.turns, m.lane = append(m.turns, heavy), heavy
	}
}

// takeRoom reports whether the answer may be written. Only its first call takes any.
func (m *meter) takeRoom(ctx context.Context) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if size := m.bytes.Load(); m.room == 0 && size > smallAnswerBytes && m.lane != nil && m.err() == nil {
		var err error
		if m.lane != m.lanes.events {
			err = m.lane.makeRoom(ctx, size)
		} else if !m.lane.answers.TryAcquire(size) { // to wait would delay the other subscribers
			err = errBusy
		}
		if err != nil {
			m.refuse(err)
			return false
		}
		m.room = size
	}
	return m.err() == nil
}

// endTurn is called once the answer is built, and sent once its client has it.
func (m *meter) endTurn() {
	for _, lane := range m.turns {
		lane.turns.Release(1)
	}
	m.turns, m.lastRoot = nil, nil
}

func (m *meter) sent() {
	if m.room > 0 {
		m.lane.answers.Release(m.room)
	}
}

func (m *meter) refuse(err error) { m.refusal.CompareAndSwap(nil, &err) }

func (m *meter) err() error {
	if err := m.refusal.Load(); err != nil {
		return *err
	}
	return nil
}
