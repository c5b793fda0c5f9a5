package liveness

import "time"

// LastSeenFreshFor is two of a stock worker's 10 s heartbeats. It leaves 10 s
// before Backend.AI's coordinator would time the worker out.
const LastSeenFreshFor = 20 * time.Second

// LastSeen is the table by which Backend.AI's coordinator times its workers out:
// the age of each authority's latest heartbeat. It is nil if it could not be read.
type LastSeen map[string]time.Duration

// State is Live for a worker that heartbeats to Backend.AI, so that the end of our
// instances is not the end of the worker. It is Stale for an entry that would make
// Backend.AI's coordinator mark the worker LOST, even if it is ours by now.
//
// Without an entry, or without the table, it is Unknown and vouches for nothing.
// A wrong LOST is undone by the worker's next heartbeat, while a wrong ALIVE that
// nobody times out would stay.
func (l LastSeen) State(authority string) State {
	switch age, known := l[authority]; {
	case !known:
		return Unknown
	case age < LastSeenFreshFor:
		return Live
	}
	return Stale
}
