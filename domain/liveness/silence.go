package liveness

import "time"

// MaxSilence is Backend.AI's own timeout. No doubt of ours keeps a worker whose
// keepalive or probe has fallen silent ALIVE for longer.
const MaxSilence = 30 * time.Second

// SilenceReason explains a hold of a fleet that fell silent together.
const SilenceReason = "most of the fleet fell silent together"

// Silence counts hosts, since workers on one host die together.
type Silence struct {
	Hosts, Silent int
}

// Add counts one host.
func (s *Silence) Add(silent bool) {
	if s.Hosts++; silent {
		s.Silent++
	}
}

// Together reports whether so many are silent that the fault is more likely ours, or
// the network's: most hosts and at least three, or both of two.
func (s Silence) Together() bool {
	return s.Silent >= 3 && 2*s.Silent > s.Hosts || s.Silent == 2 && s.Hosts == 2
}
