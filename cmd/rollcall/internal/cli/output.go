package cli

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxBacklogBytes holds a line for each worker of a large fleet.
	maxBacklogBytes = 4 << 20
	// flushTimeout is how long an exit waits for a reader of the log.
	flushTimeout = time.Second
)

// backlog is a writer of log lines that never waits for their reader. Lines that do not
// fit are dropped, and their count is logged in their place.
type backlog struct {
	out io.Writer
	// direct logs to out, past the backlog.
	direct        *slog.Logger
	wake          chan struct{}
	closing, done chan struct{}

	mu      sync.Mutex // guards the rest
	pending []byte
	dropped int
}

func newBacklog(out io.Writer, logTo func(io.Writer) *slog.Logger) *backlog {
	b := &backlog{out: out, direct: logTo(out), wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
	go b.drain()
	return b
}

func (b *backlog) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.dropped > 0 || len(b.pending)+len(line) > maxBacklogBytes {
		b.dropped++
	} else {
		b.pending = append(b.pending, line...)
	}
	select {
	case b.wake <- struct{}{}:
	default:
	}
	return len(line), nil
}

func (b *backlog) drain() {
	defer close(b.done)
	for {
		select {
		case <-b.wake:
			b.flush()
		case <-b.closing:
			b.flush()
			return
		}
	}
}

func (b *backlog) flush() {
	b.mu.Lock()
	pending, dropped := b.pending, b.dropped
	b.pending, b.dropped = nil, 0
	b.mu.Unlock()
	// Whole lines do not mix with those of another process on the same pipe.
	for line := range bytes.Lines(pending) {
		_, _ = b.out.Write(line) // there is nowhere to report a failure
	}
	if dropped > 0 {
		b.direct.Error("log lines were dropped, since nothing read them", "lines", dropped)
	}
}

func (b *backlog) close() {
	close(b.closing)
	select {
	case <-b.done:
	case <-time.After(flushTimeout):
	}
}

// interruptible is output that must not be dropped. It waits for its reader, but only
// until the command is told to stop.
type interruptible struct {
	out      io.Writer
	stopping <-chan struct{}
}

func (w interruptible) Write(text []byte) (int, error) {
	var n int
	written := make(chan error, 1)
	text = bytes.Clone(text) // the write may outlast this call
	go func() {
		var err error
		n, err = w.out.Write(text)
		written <- err
	}()
	select {
	case err := <-written:
		return n, err
	case <-w.stopping:
		return 0, context.Canceled
	}
}
