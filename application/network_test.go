package application_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/ports"
)

// condition is how a worker's API port behaves.
type condition int

const (
	closed condition = iota
	serving
	hanging
	// dropping answers nothing, not even a dial, as a dead host does.
	dropping
	// failing answers with a server error, as a balancer does.
	failing
)

// network is a [ports.Prober] over the API ports of workers, named by their authorities.
type network struct {
	mu         sync.Mutex // guards the rest
	conditions map[string]condition
	changed    chan struct{}
	checks     int
}

func urlOf(authority string) string { return recordOf(authority).Spec.APIURL() }

func (n *network) set(c condition, authorities ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conditions == nil {
		n.conditions = map[string]condition{}
	}
	for _, authority := range authorities {
		n.conditions[urlOf(authority)] = c
	}
	if n.changed != nil {
		close(n.changed)
	}
	n.changed = make(chan struct{})
}

func (n *network) look(url string) (condition, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.conditions[url], n.changed
}

func (n *network) checksSoFar() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.checks
}

func (n *network) Probe(url string) ports.Probe { return &fakeProbe{network: n, url: url} }

func (n *network) Dial(ctx context.Context, url string) error {
	switch c, _ := n.look(url); c {
	case closed:
		return ports.ErrRefused
	case dropping:
		<-ctx.Done()
		return ctx.Err()
	default:
		return nil
	}
}

type fakeProbe struct {
	*network
	url       string
	connected bool
}

func (p *fakeProbe) Check(ctx context.Context) error {
	p.mu.Lock()
	p.checks++
	p.mu.Unlock()
	for {
		c, changed := p.look(p.url)
		switch p.connected = c == serving; c {
		case serving:
			return nil
		case closed:
			return ports.ErrRefused
		case failing:
			return fmt.Errorf("%w: status 502", ports.ErrBadAnswer)
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if c == hanging && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return ports.ErrHung
			}
			return ctx.Err()
		}
	}
}

func (p *fakeProbe) Await(ctx context.Context, longest time.Duration) bool {
	for timeout := time.After(longest); ; {
		c, changed := p.look(p.url)
		if p.connected && c == closed {
			return true
		}
		select {
		case <-changed:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (p *fakeProbe) Close() error { return nil }
