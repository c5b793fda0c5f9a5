package commit

import (
	"maps"
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// notes is the unsaved part of what the next leader must know. It is saved
// ahead of the workers, so that no status is stored without its grounds.
type notes struct {
	backends map[string]domain.BackendMemory
	verdicts map[verdictKey]verdict
}

type verdictKey struct{ backend, instanceID string }

type verdict struct {
	domain.StaleVerdict
	pardoned bool
}

func newNotes() notes {
	return notes{map[string]domain.BackendMemory{}, map[verdictKey]verdict{}}
}

func (n notes) empty() bool { return len(n.backends)+len(n.verdicts) == 0 }

// under returns n with later written over it.
func (n notes) under(later notes) notes {
	maps.Copy(n.backends, later.backends)
	maps.Copy(n.verdicts, later.verdicts)
	return n
}

func (n notes) memo() ports.Memo {
	memo := ports.Memo{Backends: slices.Collect(maps.Values(n.backends))}
	for _, v := range n.verdicts {
		if v.pardoned {
			memo.Pardoned = append(memo.Pardoned, v.StaleVerdict)
		} else {
			memo.Stale = append(memo.Stale, v.StaleVerdict)
		}
	}
	return memo
}

// Remember queues what is known of a backend.
func (q *Queue) Remember(memory domain.BackendMemory) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.notes.backends[memory.Backend] = memory
	q.work.Raise()
}

// Condemn queues a verdict of staleness.
func (q *Queue) Condemn(v domain.StaleVerdict) { q.note(verdict{v, false}) }

// Pardon queues the end of a verdict of staleness.
func (q *Queue) Pardon(v domain.StaleVerdict) { q.note(verdict{v, true}) }

func (q *Queue) note(v verdict) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.notes.verdicts[verdictKey{v.Backend, v.InstanceID}] = v
	q.work.Raise()
}
