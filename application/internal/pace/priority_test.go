package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestUrgentWorkPausesTheRestBrieflyAndHalfOfTheTimeAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Priority
		wantPause := func(when string, want time.Duration) {
			t.Helper()
			start := time.Now()
			if p.Yield(); time.Since(start) != want {
				t.Errorf("%s: paused for %v, want %v", when, time.Since(start), want)
			}
		}
		wantPause("idle", 0)
		end := p.Begin()
		wantPause("long work", maxPause)
		end()
		time.Sleep(maxPause - 1)
		p.Begin()()
		wantPause("too soon after a pause", 0)
		time.Sleep(time.Nanosecond)
		time.AfterFunc(time.Millisecond, p.Begin())
		wantPause("short work", time.Millisecond+linger)
	})
}

func TestWorkThatNeverStopsRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Priority
		start := time.Now()
		for range burst/maxRun + 3 {
			p.Yield()
			time.Sleep(maxRun)
		}
		if rested := time.Since(start) - burst - 3*maxRun; rested != 3*rest {
			t.Errorf("rested for %v, want %v", rested, 3*rest)
		}
	})
}
