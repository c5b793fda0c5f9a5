package discovery

import (
	"container/heap"
	"time"

	"github.com/appproxy-discovery/rollcall/ports"
)

// entry is what a tracker knows of one record. There is one per worker, so it
// keeps no spec: the digest tells when the record must be decoded again.
type entry struct {
	id string
	// authority is set while the database has, or is about to get, an instance.
	authority string
	// order is that of the latest reading to show the record, or its absence.
	order  ports.Order
	digest uint64
	// beat is the record's heartbeat, in microseconds on the worker's clock.
	beat int64
	// dueAt is when to read the record again; zero for never.
	dueAt time.Time
	place int32 // in the schedule, from 1
	// listing is the number of the latest listing to show the record.
	listing uint32

	// sighted means that digest and beat are the record's own, not inherited blanks.
	sighted bool
	// refused asks for the record to be offered to the database again.
	refused bool
	// aged means that no TTL or lease decides, so dueAt is when it turns stale.
	aged bool
	// missing means that it was absent, or silent for too long, when last read.
	missing bool
	// holds counts the holds that have kept its instance since it went missing.
	holds uint8
}

// schedule orders entries by dueAt.
type schedule []*entry

// set moves an entry to at, or takes it out if at is zero.
func (s *schedule) set(e *entry, at time.Time) {
	e.dueAt = at
	switch {
	case e.place > 0 && at.IsZero():
		heap.Remove(s, int(e.place)-1)
	case e.place > 0:
		heap.Fix(s, int(e.place)-1)
	case !at.IsZero():
		heap.Push(s, e)
	}
}

// takeDue removes an entry that is due, leaving its dueAt; nil if none is.
func (s *schedule) takeDue(now time.Time) *entry {
	if len(*s) == 0 || (*s)[0].dueAt.After(now) {
		return nil
	}
	e := (*s)[0]
	heap.Pop(s)
	return e
}

func (s *schedule) Len() int           { return len(*s) }
func (s *schedule) Less(i, j int) bool { return (*s)[i].dueAt.Before((*s)[j].dueAt) }

func (s *schedule) Swap(i, j int) {
	entries := *s
	entries[i], entries[j] = entries[j], entries[i]
	entries[i].place, entries[j].place = int32(i+1), int32(j+1)
}

func (s *schedule) Push(x any) {
	e := x.(*entry)
	*s = append(*s, e)
	e.place = int32(len(*s))
}

func (s *schedule) Pop() any {
	last := len(*s) - 1
	e := (*s)[last]
	(*s)[last], *s, e.place = nil, (*s)[:last], 0
	return e
}
