package pace

import "sync"

// Flag wakes one goroutine. A burst of raises costs one wake-up.
type Flag chan struct{}

// NewFlag returns a lowered flag.
func NewFlag() Flag { return make(Flag, 1) }

// Raise never blocks.
func (f Flag) Raise() {
	select {
	case f <- struct{}{}:
	default: // the wake-up already queued will see this change too
	}
}

// Bell wakes any number of goroutines. Its zero value is ready.
type Bell struct {
	mu   sync.Mutex // guards next
	next chan struct{}
}

// Next is closed by the next ring. Take it before looking at the state that it
// announces, and no change is missed.
func (b *Bell) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Ring never blocks.
func (b *Bell) Ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
