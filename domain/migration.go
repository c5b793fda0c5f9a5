package domain

import "slices"

// Next returns the phase that follows; it is empty after the last.
func (p DirectPhase) Next() DirectPhase {
	if next := slices.Index(directPhases, p) + 1; 0 < next && next < len(directPhases) {
		return directPhases[next]
	}
	return ""
}

// NextPhaseSafe reports whether an operator can go on to the next phase: discovery
// is healthy, and no worker depends on direct registration alone.
func (s DiscoveryStatus) NextPhaseSafe() bool {
	return s.DirectPhase.Next() != "" && len(s.Backends) > 0 && s.Health == Healthy && s.Census.DirectOnly == 0
}
