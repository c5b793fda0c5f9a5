package domain

import (
	"cmp"
	"slices"
)

// Capacity is the room for apps of one protocol and traffic kind. A worker that accepts
// both kinds counts in both.
type Capacity struct {
	Protocol Protocol
	Traffic  TrafficKind
	// Workers are ALIVE and not cordoned, and Open are those of them with a free slot.
	Workers, Open int
	// FreeSlots are on those workers, unless Unlimited, which means that one has no limit.
	FreeSlots int
	Unlimited bool
	// UsedSlots are on all ALIVE workers, cordoned or not.
	UsedSlots int
}

// CapacityOf is the definition, which every database follows. A protocol and kind that only
// LOST workers have is listed too, with no room; archived and TERMINATED workers are left out.
func CapacityOf(workers []Worker) (all []Capacity) {
	for _, w := range workers {
		if w.Archived || w.Status == Terminated {
			continue
		}
		for _, kind := range []TrafficKind{Inference, Interactive} {
			if !slices.Contains(w.Spec.AcceptedTraffics, kind) {
				continue
			}
			i, found := slices.BinarySearchFunc(all, Capacity{Protocol: w.Spec.Protocol, Traffic: kind}, compareKinds)
			if !found {
				all = slices.Insert(all, i, Capacity{Protocol: w.Spec.Protocol, Traffic: kind})
			}
			all[i].add(w)
		}
	}
	return all
}

func compareKinds(a, b Capacity) int {
	return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Traffic, b.Traffic))
}

func (c *Capacity) add(w Worker) {
	if w.Status != Alive {
		return
	}
	if c.UsedSlots += w.OccupiedSlots; w.Cordon == nil {
		c.Workers++
	}
	if !w.CanTakeApp() {
		return
	}
	c.Open++
	if slots := w.Spec.AvailableSlots(); slots == UnlimitedSlots {
		c.Unlimited = true
	} else {
		c.FreeSlots += slots - w.OccupiedSlots
	}
}

// Unserved returns those of part's protocols and kinds for which the rest of the fleet has no room.
func Unserved(fleet, part []Capacity) []Capacity {
	return slices.DeleteFunc(slices.Clone(part), func(p Capacity) bool {
		i, found := slices.BinarySearchFunc(fleet, p, compareKinds)
		return p.Workers == 0 || found && fleet[i].Open > p.Open
	})
}
