package discovery

import (
	"container/heap"
	"time"
)

// schedule is a heap of entries, ordered by deadline.
type schedule []*entry

// update must follow every observation of an entry.
func (s *schedule) update(e *entry) {
	switch never := e.Deadline().IsZero(); {
	case e.place > 0 && never:
		heap.Remove(s, int(e.place)-1)
	case e.place > 0:
		heap.Fix(s, int(e.place)-1)
	case !never:
		heap.Push(s, e)
	}
}

// takeDue removes an entry whose deadline has come; nil if none has.
func (s *schedule) takeDue(now time.Time) *entry {
	if len(*s) == 0 || (*s)[0].Deadline().After(now) {
		return nil
	}
	return heap.Pop(s).(*entry)
}

func (s *schedule) Len() int           { return len(*s) }
func (s *schedule) Less(i, j int) bool { return (*s)[i].Deadline().Before((*s)[j].Deadline()) }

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
