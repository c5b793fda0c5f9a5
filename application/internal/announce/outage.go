package announce

import (
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
)

// Outage tells the fallback whether some registry is not taking our heartbeats.
type Outage struct {
	began pace.Flag

	mu      sync.Mutex // guards the fields below
	failing int
	endedAt time.Time
}

// NewOutage returns an Outage that has not begun.
func NewOutage() *Outage { return &Outage{began: pace.NewFlag()} }

func (o *Outage) join() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failing++
	o.began.Raise()
}

func (o *Outage) leave() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failing--
	o.endedAt = time.Now()
}

// within reports whether a registry is failing, or was less than d ago.
func (o *Outage) within(d time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failing > 0 || time.Since(o.endedAt) < d
}
