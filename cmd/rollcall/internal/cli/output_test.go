package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAnUnreadLogDropsLinesAndCountsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		log := newBacklog(w, globals{}.logger)
		fmt.Fprintln(log, "first")
		synctest.Wait()
		const fit = 4
		for range fit + 3 {
			fmt.Fprintln(log, strings.Repeat("x", maxBacklogBytes/fit-1))
		}
		go func() { log.close(); w.Close() }()
		text, _ := io.ReadAll(r)
		if lines := strings.Split(string(text), "\n"); len(lines) != fit+3 || !strings.HasSuffix(lines[fit+1], "lines=3") {
			t.Errorf("got %d lines that end in %q, want %d and a count of 3", len(lines)-1, text[len(text)-80:], fit+2)
		}
	})
}

func TestAStopEndsAWriteThatNobodyReads(t *testing.T) {
	r, w := io.Pipe()
	defer r.Close()
	stopping := make(chan struct{})
	close(stopping)
	if _, err := fmt.Fprintln(interruptible{w, stopping}, "event"); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want context.Canceled", err)
	}
}
