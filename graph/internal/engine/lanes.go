package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// An operation that costs more than either of these runs in the heavy lane.
	lightValues = 50_000
	lightBytes  = 4 << 20

	// maxWait leaves a query a third of its time to run.
	maxWait = time.Minute
	// roomPatience is how long an answer waits for room before those that hold it are cut off.
	roomPatience = 3 * time.Second
	// waitingBytes bounds the requests that wait in one lane. Each counts as minRequestBytes or more.
	waitingBytes    = 4 << 20
	minRequestBytes = 1 << 10
	// An answer up to smallAnswerBytes takes no room: a connection costs about as much.
	smallAnswerBytes = 64 << 10
)

var errBusy = fmt.Errorf("%w: this coordinator has too many readers; try later, or another", domain.ErrUnavailable)

// lanes bound the work in flight. Each kind of work has its own, and so waits for no other kind.
type lanes struct {
	// events and memory are for the light events and queries that read no database.
	events, memory *lane
	light, heavy   *lane
}

func newLanes() lanes {
	return lanes{
		events: newLane(4, 16<<20), memory: newLane(8, 2*lightBytes),
		light: newLane(4, 4*lightBytes), heavy: newLane(1, maxAnswerBytes),
	}
}

func (l lanes) of(price estimate, event bool) *lane {
	switch {
	case price.values > lightValues:
		return l.heavy
	case price.reads:
		return l.light
	case event:
		return l.events
	}
	return l.memory
}

// lane serves first whoever came first.
type lane struct {
	// turns counts the operations that run.
	turns *semaphore.Weighted
	// waiting counts the bytes of requests that wait for a turn, and answers those of
	// answers that their clients have yet to take.
	waiting, answers *semaphore.Weighted

	mu sync.Mutex // guards the rest
	// crowded ends, and is replaced, when an answer has waited too long for room.
	crowded context.Context
	crowd   context.CancelFunc
}

func newLane(turns, answerBytes int64) *lane {
	l := &lane{turns: semaphore.NewWeighted(turns), waiting: semaphore.NewWeighted(waitingBytes), answers: semaphore.NewWeighted(answerBytes)}
	l.crowded, l.crowd = context.WithCancel(context.Background())
	return l
}

func (l *lane) crowding() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.crowded
}

// makeRoom takes room for an answer, if need be from clients that are slow to take theirs.
func (l *lane) makeRoom(ctx context.Context, size int64) error {
	impatient := time.AfterFunc(roomPatience, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.crowd()
		l.crowded, l.crowd = context.WithCancel(context.Background())
	})
	defer impatient.Stop()
	return acquire(ctx, l.answers, size)
}

// queue takes a turn for a request of that size, unless too many wait already.
func (l *lane) queue(ctx context.Context, requestBytes int) error {
	size := int64(max(requestBytes, minRequestBytes))
	if !l.waiting.TryAcquire(size) {
		return errBusy
	}
	defer l.waiting.Release(size)
	return acquire(ctx, l.turns, 1)
}

func acquire(ctx context.Context, s *semaphore.Weighted, n int64) error {
	if s.TryAcquire(n) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, errBusy)
	defer cancel()
	if s.Acquire(ctx, n) != nil {
		return context.Cause(ctx)
	}
	return nil
}
