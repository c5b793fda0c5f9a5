package etcd

import (
	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/ports"
)

// assembler builds raw records from keys. The keys of one record must be adjacent.
type assembler struct {
	layout layout
	whole  []ports.RawRecord

	// The current record, which may continue in the next page.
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

// finish ends the current record.
func (a *assembler) finish() {
	if a.started {
		raw := a.tree.Take(a.id)
		raw.Leased = a.leased
		a.whole, a.started = append(a.whole, raw), false
	}
}

// take returns the records that are known to be whole.
func (a *assembler) take() []ports.RawRecord {
	whole := a.whole
	a.whole = nil
	return whole
}
