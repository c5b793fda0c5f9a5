package etcd

import (
	"iter"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// deliverRevision takes the events of one transaction, from one of the watches.
func (w *watch) deliverRevision(events []*mvccpb.Event) {
	var h ports.Hint
	switch key := string(events[0].Kv.Key); {
	case strings.HasPrefix(key, w.layout.keepalives):
		for _, event := range events {
			h.Touched = append(h.Touched, string(event.Kv.Key[len(w.layout.keepalives):]))
		}
	case strings.HasPrefix(key, w.layout.goodbyes):
		for _, event := range events {
			if isPut(event) {
				w.addGoodbye(&h, entryOf(event.Kv))
			}
		}
	default:
		for change := range runs(events, w.instanceOf) {
			w.addChange(&h, change)
		}
	}
	at := moment{w.epoch, events[0].Kv.ModRevision}
	w.registry.timeline.advance(at)
	h.Written.Order = at.order()
	if len(h.Written.Sightings)+len(h.Beats)+len(h.Touched)+len(h.Goodbyes) > 0 {
		w.hint(h)
	}
}

// addGoodbye takes a goodbye's key, or that of its reason, which comes after it.
func (w *watch) addGoodbye(h *ports.Hint, e entry) {
	id, isReason := strings.CutSuffix(string(e.key[len(w.layout.goodbyes):]), reasonLeaf)
	if isReason {
		for i, goodbye := range slices.Backward(h.Goodbyes) {
			if goodbye.InstanceID == id {
				h.Goodbyes[i].Reason = domain.WithdrawalReason(string(e.value))
				break
			}
		}
	} else if goodbye := (domain.Goodbye{Authority: string(e.value), InstanceID: id}); record.CheckGoodbye(goodbye) == nil {
		h.Goodbyes = append(h.Goodbyes, goodbye)
	}
}

// addChange takes what one transaction did to one record.
func (w *watch) addChange(h *ports.Hint, events []*mvccpb.Event) {
	id, first := w.instanceOf(events[0]), events[0].Kv
	putsLeased := func(leaf string) bool {
		return slices.ContainsFunc(events, func(e *mvccpb.Event) bool { return e.Kv.Lease != 0 && w.pathOf(e) == leaf })
	}
	switch {
	case !slices.ContainsFunc(events, isPut):
		w.removedLately = append(w.removedLately, id)
	case len(events) == 1 && first.Version > 1 && w.pathOf(events[0]) == record.HeartbeatLeaf:
		h.Beats = append(h.Beats, ports.Beat{InstanceID: id, HeartbeatAt: record.ParseTime(string(first.Value))})
	case putsLeased(record.IDLeaf) && putsLeased(record.NameLeaf) && putsLeased(record.HeartbeatLeaf):
		// Our announcer replaces a whole record, so the events are all of it. Backend.AI,
		// which uses no lease, may leave older leaves in place, so its record is read again.
		written := assembler{layout: w.layout}
		for _, event := range events {
			if isPut(event) {
				written.add(entryOf(event.Kv))
			}
		}
		written.finish()
		h.Written.Sightings = append(h.Written.Sightings, written.take()...)
	default:
		h.Touched = append(h.Touched, id)
	}
}

func (w *watch) instanceOf(e *mvccpb.Event) string {
	id, _ := w.layout.split(e.Kv.Key)
	return string(id)
}

func (w *watch) pathOf(e *mvccpb.Event) string {
	_, path := w.layout.split(e.Kv.Key)
	return string(path)
}

func isPut(e *mvccpb.Event) bool { return e.Type == mvccpb.Event_PUT }

// runs yields each stretch of items that have the same key.
func runs[T any, K comparable](items []T, key func(T) K) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			n, first := 1, key(items[0])
			for n < len(items) && key(items[n]) == first {
				n++
			}
			if !yield(items[:n]) {
				return
			}
			items = items[n:]
		}
	}
}
