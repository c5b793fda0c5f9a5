package announce

import (
	"sync"
	"time"
)

// Outage tells the fallback whether some store is not taking our heartbeats.
type Outage struct {
	began signal

	mu      sync.Mutex // guards the fields below
	failing int
	endedAt time.Time
}

// NewOutage returns an Outage that has not begun.
func NewOutage() *Outage { return &Outage{began: newSignal()} }

func (o *Outage) join() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failing++
	o.began.raise()
}

func (o *Outage) leave() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failing--
	o.endedAt = time.Now()
}

// within reports whether a store is failing, or was less than d ago.
func (o *Outage) within(d time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failing > 0 || time.Since(o.endedAt) < d
}
