package bridge

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
)

const (
	refreshInterval = 10 * time.Second
	// urgentInterval applies while the worker waits for its circuits, or runs on a
	// copy that may be wrong.
	urgentInterval = time.Second
)

// circuits never answers our worker with an error, nor with a guess.
func (b *Bridge) circuits(w http.ResponseWriter, r *http.Request) error {
	id, err := workerapi.PathID(r)
	if err != nil {
		return err
	}
	if current := b.snapshot(); !current.names(id) {
		return b.forward(w, r)
	}
	// A stock worker waits for ever. A writer without deadlines has none to lift.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	defer b.hold()()
	found := b.awaitCircuits(r.Context())
	if found == nil {
		panic(http.ErrAbortHandler) // returning would send an empty success
	}
	workerapi.Reply(w, http.StatusOK, circuitList{found.Circuits})
	return nil
}

// hold keeps a wait that we impose from counting as the worker's silence.
func (b *Bridge) hold() (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.state.Starting {
		return func() {}
	}
	b.held++
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.held--
		b.state.HeardAt = time.Now()
	}
}

// awaitCircuits returns nil if ctx ends first.
func (b *Bridge) awaitCircuits(ctx context.Context) *circuitCopy {
	for first := true; ; first = false {
		truth, err := b.refresh(ctx)
		if err == nil || ctx.Err() != nil {
			return truth
		}
		// A coordinator that has no row has answered: the copy is of another database.
		if !errors.Is(err, errNoRow) {
			if lent := b.lendCopy(); lent != nil {
				return lent
			}
		}
		if first {
			b.log.Info("holding the worker's start until a coordinator knows its circuits", "cause", err)
		}
		if !pause(ctx, urgentInterval, nil) {
			return nil
		}
	}
}

// lendCopy returns the copy unless it is too old, and remembers to check it later.
func (b *Bridge) lendCopy() *circuitCopy {
	current, now := b.snapshot(), time.Now()
	if current.Copy == nil {
		return nil
	}
	age := now.Sub(current.Copy.TakenAt)
	if age < 0 || age > b.config.MaxCopyAge {
		return nil
	}
	b.update(func(s *state) {
		if s.Starting && s.Doubt == nil {
			s.Doubt = &doubt{Lent: current.Copy.Circuits, LentAt: now}
		}
	})
	wake(b.doubted)
	b.log.Warn("no coordinator answers; the worker gets the copy of its circuits", "circuits", len(current.Copy.Circuits), "age", age.Round(time.Second))
	return current.Copy
}

// keepCopy goes on while the worker is stopped, since its next start needs the copy.
func (b *Bridge) keepCopy(ctx context.Context) {
	for {
		if b.snapshot().Worker != nil {
			_, _ = b.refresh(ctx) // it logs; the old copy stands
		}
		interval := refreshInterval
		if b.snapshot().Doubt != nil {
			interval = urgentInterval
		}
		if !pause(ctx, interval, b.doubted) {
			return
		}
	}
}

// refresh asks for the true circuits, keeps them, and settles any doubt by them.
func (b *Bridge) refresh(ctx context.Context) (*circuitCopy, error) {
	asked := b.snapshot()
	truth := &circuitCopy{TakenAt: time.Now()}
	trueID, circuits, err := b.coordinators.circuitsOf(ctx, asked.authority(), asked.TrueID)
	if ctx.Err() == nil {
		b.noteContact(err)
	}
	if err != nil {
		return nil, err
	}
	truth.Circuits = circuits
	var wrong []string
	b.update(func(s *state) {
		if s.authority() == asked.authority() {
			s.TrueID, s.Copy = trueID, truth
			wrong = s.settleDoubt(truth)
		}
	})
	if len(wrong) > 0 {
		b.log.Error(restartAdvice, "authority", asked.authority(), "wrong_circuits", wrong)
	}
	return truth, nil
}

func (b *Bridge) noteContact(err error) {
	cutOff := err != nil && !errors.Is(err, errNoRow)
	switch was := b.cutOff.Swap(cutOff); {
	case cutOff && !was:
		b.log.Warn("no coordinator answers, so the copy of the worker's circuits is ageing", "usable_for", b.config.MaxCopyAge, "error", err)
	case was && !cutOff:
		b.log.Info("a coordinator answers again")
	}
}

// pause waits for up to d, with jitter, and reports whether ctx still lives.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d - rand.N(d/5)):
	}
	return ctx.Err() == nil
}
