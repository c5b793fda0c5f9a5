package porttest

import (
	"context"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Hints is a watch that keeps what it is told.
type Hints struct {
	// Mode is that of the first hint.
	Mode string
	// Goodbyes are those of the first hint.
	Goodbyes []domain.Goodbye

	t     *testing.T
	hints chan ports.Hint
	ended chan struct{}
	err   error
}

// Watch starts a watch that ends with t, and returns once it has its first hint.
func Watch(t *testing.T, registry ports.Registry) *Hints {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	h := &Hints{t: t, hints: make(chan ports.Hint, 1<<12), ended: make(chan struct{})}
	go func() {
		defer close(h.ended)
		h.err = registry.Watch(ctx, func(hint ports.Hint) { h.hints <- hint })
	}()
	t.Cleanup(func() {
		cancel()
		_ = h.End()
	})
	first := h.Next()
	if h.Mode, h.Goodbyes = first.Mode, first.Goodbyes; h.Mode == "" {
		t.Fatalf("the first hint is %+v, want one with a mode", first)
	}
	return h
}

// Next waits for a hint.
func (h *Hints) Next() (hint ports.Hint) {
	h.t.Helper()
	select {
	case hint = <-h.hints:
	case <-h.ended:
		h.t.Fatalf("the watch ended: %v", h.err)
	case <-time.After(registryPatience):
		h.t.Fatal("gave up waiting for a hint")
	}
	return hint
}

// End waits for the watch to end, and returns why it did.
func (h *Hints) End() error {
	h.t.Helper()
	select {
	case <-h.ended:
	case <-time.After(registryPatience):
		h.t.Fatal("gave up waiting for the watch to end")
	}
	if h.err == nil {
		h.t.Fatal("the watch ended without saying why")
	}
	return h.err
}
