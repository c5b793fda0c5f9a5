package engine

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLane(0, 0), time.Now()
		go func() { _ = l.queue(t.Context(), waitingBytes) }()
		synctest.Wait()
		if err := l.queue(t.Context(), 1); !errors.Is(err, errBusy) || time.Since(start) > 0 {
			t.Errorf("queue() = %v after %v, want errBusy at once", err, time.Since(start))
		}
	})
}

func TestAnAnswerThatOutgrowsItsEstimateTakesTheHeavyLane(t *testing.T) {
	e := &Engine{lanes: newLanes()}
	m := e.newMeter(nil, maxAnswerBytes)
	if !m.spend(t.Context(), lightValues+1, 0) || e.lanes.heavy.turns.TryAcquire(1) {
		t.Error("it was refused, or left the heavy lane free")
	}
	if m.spend(t.Context(), maxValues, 0) {
		t.Errorf("it grew past %d values", maxValues)
	}
	if m.endTurn(); !e.lanes.heavy.turns.TryAcquire(1) {
		t.Error("it kept the heavy lane")
	}
}
