package pace

import (
	"sync"
	"time"
)

const (
	// maxPause covers a commit on a near database. On a far one the processor is not what it waits for.
	maxPause = 25 * time.Millisecond
	// linger lets a commit's events reach their subscribers.
	linger = 2 * time.Millisecond
	// Work that has gone on for burst rests after each maxRun. While every core is busy, Go
	// polls the network only each 10 ms, so urgent work could not even begin.
	burst, maxRun, rest = 20 * time.Millisecond, 2 * time.Millisecond, 2 * time.Millisecond
	// idleAfter is the time without a Yield that ends a burst.
	idleAfter = 10 * time.Millisecond
)

// Priority pauses other work while urgent work runs, since Go's scheduler has no
// priorities. Urgent work gets half of the time at most. Its zero value is ready.
type Priority struct {
	mu sync.Mutex // guards the rest
	// resumed is nil except in a pause, at whose end it is closed.
	resumed chan struct{}
	// next is the earliest start of another pause.
	next time.Time
	// runFrom is the start of the other work's present run, or the end of its present rest.
	runFrom time.Time
	// That work has yielded now and then from busyFrom to yieldedAt.
	busyFrom, yieldedAt time.Time
}

// Begin starts urgent work. The caller must call end.
func (p *Priority) Begin() (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	start := time.Now()
	if p.resumed != nil || start.Before(p.next) {
		return func() {}
	}
	p.resumed = make(chan struct{})
	timer := time.AfterFunc(maxPause, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		close(p.resumed)
		p.resumed, p.runFrom, p.next = nil, time.Now(), time.Now().Add(time.Since(start))
	})
	return func() {
		if timer.Stop() {
			timer.Reset(min(linger, maxPause-time.Since(start)))
		}
	}
}

// Yield waits for the end of a pause or a rest, if there is one.
func (p *Priority) Yield() {
	if resumed, resting := p.due(); resumed != nil {
		<-resumed
	} else {
		time.Sleep(resting)
	}
}

func (p *Priority) due() (resumed <-chan struct{}, resting time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.yieldedAt) > idleAfter {
		p.busyFrom, p.runFrom = now, now
	} else if now.Sub(p.busyFrom) >= burst && now.Sub(p.runFrom) >= maxRun {
		p.runFrom = now.Add(rest)
	}
	p.yieldedAt = now
	return p.resumed, p.runFrom.Sub(now)
}
