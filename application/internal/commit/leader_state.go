package commit

import (
	"maps"
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// leaderState is the unsaved part of what the next leader must know. It is saved
// ahead of the workers, so that no status is stored without its grounds.
type leaderState struct {
	backends map[string]domain.BackendMemory
	// marks is keyed by backend and instance id.
	marks map[[2]string]staleMark
}

// staleMark is to be saved if it is set, and else to be removed.
type staleMark struct {
	domain.StaleVerdict
	set bool
}

func newLeaderState() leaderState {
	return leaderState{map[string]domain.BackendMemory{}, map[[2]string]staleMark{}}
}

func (s leaderState) empty() bool { return len(s.backends)+len(s.marks) == 0 }

// overwrittenBy returns s with later written over it.
func (s leaderState) overwrittenBy(later leaderState) leaderState {
	maps.Copy(s.backends, later.backends)
	maps.Copy(s.marks, later.marks)
	return s
}

func (s leaderState) memo() ports.Memo {
	memo := ports.Memo{Backends: slices.Collect(maps.Values(s.backends))}
	for _, mark := range s.marks {
		if mark.set {
			memo.Stale = append(memo.Stale, mark.StaleVerdict)
		} else {
			memo.Pardoned = append(memo.Pardoned, mark.StaleVerdict)
		}
	}
	return memo
}

// SaveBackend queues what is known of a backend.
func (q *Queue) SaveBackend(memory domain.BackendMemory) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.state.backends[memory.Backend] = memory
	q.work.Raise()
}

// SaveStaleMark queues that a record is stale, or that it no longer is.
func (q *Queue) SaveStaleMark(record domain.StaleVerdict, stale bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.state.marks[[2]string{record.Backend, record.InstanceID}] = staleMark{record, stale}
	q.work.Raise()
}
