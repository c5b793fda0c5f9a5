package liveness

import "time"

const (
	// lateAfter is how much later than its interval a heartbeat must be to count as missed.
	lateAfter = 2 * time.Second
	// sameHeartbeat absorbs the error of a time that is worked out from an age.
	sameHeartbeat = 250 * time.Millisecond
)

// Heartbeats is when an instance was last heard, and how often it is.
type Heartbeats struct {
	at time.Time
	// usual stands in for the gaps that have not been seen yet.
	usual, lastGap, gapBefore time.Duration
	// lag is how long after a heartbeat we may hear of it.
	lag time.Duration
}

// NewHeartbeats starts from the first that was heard.
func NewHeartbeats(at time.Time, usual, lag time.Duration) Heartbeats {
	return Heartbeats{at: at, usual: usual, lastGap: usual, gapBefore: usual, lag: lag}
}

// At is the time of the latest.
func (h *Heartbeats) At() time.Time { return h.at }

// Heard observes a heartbeat, which may be the latest one again.
func (h *Heartbeats) Heard(at time.Time) {
	if gap := at.Sub(h.at); gap >= sameHeartbeat {
		h.at, h.lastGap, h.gapBefore = at, gap, h.lastGap
	}
}

// allowed is the longest silence that misses no heartbeat. The interval is a median, so
// that one gap out of turn, as around a restart, does not move it.
func (h *Heartbeats) allowed() time.Duration {
	interval := max(min(h.lastGap, h.gapBefore), min(max(h.lastGap, h.gapBefore), h.usual))
	return interval + h.lag + lateAfter
}
