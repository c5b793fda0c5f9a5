package lead

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
)

const (
	// stalledAfter is many times what a task, a commit or a listing takes on the largest fleet.
	stalledAfter = 10 * time.Second
	// retryTaskAfter is the longest wait after a task's failure.
	retryTaskAfter = time.Second
)

// task is periodic work on which the view of the fleet depends.
type task struct {
	// name says what is tried, such as "time out direct workers".
	name string
	// startedAt is zero between runs.
	startedAt time.Time
	failure   error
}

// tasks knows which of a term's tasks fail or hang.
type tasks struct {
	mu  sync.Mutex // guards all, and their fields
	all []*task
}

// repeat runs a task every interval, and sooner while it fails.
func (t *term) repeat(ctx context.Context, interval time.Duration, name string, run func(context.Context) error) {
	state, outage := &task{name: name}, pace.Outage{Log: t.Log, Task: name}
	t.tasks.locked(func() { t.tasks.all = append(t.tasks.all, state) })
	for wait := time.Duration(0); pace.Sleep(ctx, wait); {
		t.tasks.locked(func() { state.startedAt = time.Now() })
		err := run(ctx)
		outage.Note(ctx, err)
		t.tasks.locked(func() {
			if (err == nil) != (state.failure == nil) {
				t.reporter.stale.Raise()
			}
			state.startedAt, state.failure = time.Time{}, err
		})
		if wait = interval; err != nil {
			wait = min(interval, retryTaskAfter)
		}
	}
}

func (s *tasks) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// stalled says which of the term's work is not getting done; it is empty if all is.
func (t *term) stalled() string {
	if t.queue.Behind(stalledAfter) {
		return fmt.Sprintf("changes have waited for over %s to be saved", stalledAfter)
	}
	t.tasks.mu.Lock()
	defer t.tasks.mu.Unlock()
	for _, task := range t.tasks.all {
		switch {
		case task.failure != nil:
			return fmt.Sprintf("the leader cannot %s: %v", task.name, task.failure)
		case !task.startedAt.IsZero() && time.Since(task.startedAt) > stalledAfter:
			return fmt.Sprintf("the leader has been trying for over %s to %s", stalledAfter, task.name)
		}
	}
	return ""
}
