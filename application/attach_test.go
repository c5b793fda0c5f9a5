package application_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

// python plays Backend.AI's coordinator for one worker, "edge".
type python struct {
	mu       sync.Mutex
	lastSeen time.Time
	flips    int
}

func (p *python) attach(c *application.CoordinatorConfig) {
	c.Attach, c.Liveness, c.Circuits = true, p, p
}

func (p *python) Circuits(context.Context, []uuid.UUID) ([]domain.Circuit, error) { return nil, nil }

func (p *python) Ages(context.Context) (map[string]time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastSeen.IsZero() {
		return nil, nil
	}
	return map[string]time.Duration{"edge": time.Since(p.lastSeen)}, nil
}

func (p *python) Forget(_ context.Context, _ []string, minAge time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.lastSeen) >= minAge {
		p.lastSeen = time.Time{}
	}
	return nil
}

// run inserts the row and marks it LOST whenever its heartbeat is 30 s old.
func (p *python) run(f *fleet) {
	spec := recordOf("edge").Spec
	f.db.SetRow("edge", &memory.Row{ID: uuid.New(), Row: domain.Row{Status: domain.Alive, Nodes: 1, AvailableSlots: spec.AvailableSlots(), Spec: spec}})
	f.every(100*time.Millisecond, func(context.Context) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if row, _ := f.db.Row("edge"); row.Status == domain.Alive && !p.lastSeen.IsZero() && time.Since(p.lastSeen) > 30*time.Second {
			row.Status = domain.Lost
			f.db.SetRow("edge", &row)
			p.flips++
		}
	})
}

func (p *python) takeHeartbeats(f *fleet) (stop func()) {
	return f.every(10*time.Second, func(context.Context) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lastSeen = time.Now()
		if row, _ := f.db.Row("edge"); row.Status != domain.Alive {
			row.Status = domain.Alive
			f.db.SetRow("edge", &row)
		}
	})
}

func TestWorkerMovesFromBackendAIAndBackWithoutBeingLost(t *testing.T) {
	var p python
	withFleet(t, func(t *testing.T, f *fleet) {
		p.run(f)
		stop := p.takeHeartbeats(f)
		f.wait(time.Minute)
		crash := f.keepAnnounced("edge/1")
		stop()
		f.wait(5 * time.Minute)
		if f.worker("edge").Mirrored {
			t.Error("the row is not ours while we hold evidence")
		}
		stop = p.takeHeartbeats(f)
		crash()
		f.withdraw("edge/1")
		f.wait(5 * time.Minute)
		f.expect("edge", "ALIVE/MIRRORED")

		stop()
		f.wait(time.Minute)
		f.expect("edge", "ALIVE/MIRRORED", "LOST/MIRRORED")
		f.announce("edge/2") // its stale entry must be gone before the row turns ALIVE
		f.wait(time.Minute)
		f.withdraw("edge/2")
		p.takeHeartbeats(f)
		f.wait(time.Minute)
		f.expect("edge", "ALIVE/MIRRORED", "LOST/MIRRORED", recovered, unregistered, "ALIVE/MIRRORED")
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.flips != 1 {
			t.Errorf("Backend.AI marked the worker LOST %d times, want only the true one", p.flips)
		}
	}, p.attach)
}
