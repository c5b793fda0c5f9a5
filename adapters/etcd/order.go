package etcd

import (
	"sync"

	"github.com/appproxy-discovery/rollcall/ports"
)

// revisionBits lasts 800 years at 10,000 writes a second.
const revisionBits = 48

// timeline turns etcd's revisions, which fall when it is restored or replaced,
// into orders, which never do. Each fall starts a new epoch.
type timeline struct {
	mu     sync.Mutex // guards latest
	latest moment
}

type moment struct {
	epoch    uint64
	revision int64
}

func (m moment) order() ports.Order { return ports.Order(m.epoch<<revisionBits | uint64(m.revision)) }

func (t *timeline) now() moment {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

// read returns the moment of a linearizable read that was sent after start. A
// revision below start's means that etcd was restored, and starts a new epoch.
func (t *timeline) read(start moment, revision int64) moment {
	m := moment{start.epoch, revision}
	if revision < start.revision {
		m.epoch++
	}
	t.advance(m)
	return m
}

func (t *timeline) advance(m moment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.order() > t.latest.order() {
		t.latest = m
	}
}
