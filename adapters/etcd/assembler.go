package etcd

import (
	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/ports"
)

// assembler makes sightings of keys that come record by record.
type assembler struct {
	layout layout
	whole  []ports.RawRecord

	// The record under way, which may go on in the next page.
	started bool
	id      string
	leased  bool
	tree    record.Tree
}

func (a *assembler) add(e entry) {
	id, path := a.layout.split(e.key)
	if !a.started || a.id != string(id) {
		a.finish()
		a.started, a.id, a.leased = true, string(id), false
	}
	if string(path) == record.NameLeaf {
		a.leased = e.leased
	}
	a.tree.Add(path, e.value)
}

// finish ends the record under way.
func (a *assembler) finish() {
	if a.started {
		sighting := a.tree.Take(a.id)
		sighting.Leased = a.leased
		a.whole, a.started = append(a.whole, sighting), false
	}
}

// take returns the records that are known to be whole.
func (a *assembler) take() []ports.RawRecord {
	whole := a.whole
	a.whole = nil
	return whole
}
