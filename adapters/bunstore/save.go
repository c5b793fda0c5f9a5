package bunstore

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// save is the rows that one worker's outcome changes, and its events.
type save struct {
	worker *domain.Worker
	events []domain.Event

	newRows, changedRows         []*workerRow
	newFilters, removedFilters   []*filterRow
	newStates, changedStates     []*stateRow
	newInstances, endedInstances []*instanceRow
}

// gather returns the rows of one kind from all the saves.
func gather[Model any](saves []*save, of func(*save) []*Model) (rows []*Model) {
	for _, s := range saves {
		rows = append(rows, of(s)...)
	}
	return rows
}

// newSave returns nil if there is nothing to write. Its error refuses the worker.
func newSave(before *joinedRows, stored domain.Stored, outcome domain.Outcome, now time.Time) (*save, error) {
	fingerprint, known := before.fingerprint(), len(before.Document) > 0
	if !outcome.Save && !outcome.WriteRow && len(outcome.Events) == 0 {
		// An accepted change needs its fingerprint saved, or the row would count as drifted for ever.
		if !known || stateFormat+fingerprint == before.SavedFingerprint || !acceptsRow(outcome, stored.Row) {
			return nil, nil
		}
		outcome.Worker = stored.Worker
	}
	s := &save{worker: new(outcome.Worker), events: outcome.Events}
	if outcome.WriteRow {
		if before.Busy {
			return nil, ports.ErrRowBusy
		}
		row := newWorkerRow(s.worker, outcome.Row)
		if before.hasRow() {
			s.changedRows = []*workerRow{row}
		} else {
			s.newRows = []*workerRow{row}
		}
		fingerprint = row.fingerprint() + filtersFingerprint(s.changeFilters(before.Filters, outcome.Row.Spec.AppFilters))
	}
	state, err := newStateRow(s.worker, fingerprint)
	if known {
		s.changedStates = []*stateRow{state}
	} else {
		s.newStates = []*stateRow{state}
	}
	s.endedInstances = instancesOnlyIn(stored.Worker.Instances, s.worker.Instances, now)
	s.newInstances = instancesOnlyIn(s.worker.Instances, stored.Worker.Instances, now)
	return s, cmp.Or(err, s.checkText(state))
}

func acceptsRow(outcome domain.Outcome, row *domain.Row) bool {
	if row == nil {
		return outcome.Row == nil && outcome.Worker.Mirrored
	}
	return outcome.Row != nil && len(row.Diff(*outcome.Row)) == 0
}

func newWorkerRow(w *domain.Worker, row *domain.Row) *workerRow {
	return &workerRow{
		ID: w.ID, Authority: w.Authority, Status: row.Status, Nodes: row.Nodes, AvailableSlots: row.AvailableSlots,
		storedSpec: newStoredSpec(&row.Spec), CreatedAt: moment{w.CreatedAt}, UpdatedAt: moment{w.UpdatedAt},
	}
}

func newStateRow(w *domain.Worker, fingerprint string) (*stateRow, error) {
	spec := &w.Spec
	document, err := encodeWorker(w)
	row := &stateRow{
		Authority: w.Authority, ID: w.ID, CreatedAt: w.CreatedAt, StatusChangedAt: w.StatusChangedAt,
		PortStart: spec.PortRange.Start, PortEnd: spec.PortRange.End, Slots: spec.AvailableSlots(), Nodes: w.Nodes,
		SourceBits: sourceBits(w.Sources...), TrafficBits: trafficBits(spec.AcceptedTraffics...), Mirrored: w.Mirrored,
		Status: w.Status, Protocol: spec.Protocol, FrontendMode: spec.FrontendMode, Hostname: spec.Hostname,
		FoldedAuthority: strings.ToLower(w.Authority), FoldedHostname: strings.ToLower(spec.Hostname),
		Fingerprint: stateFormat + fingerprint, Document: document,
	}
	if w.Cordon != nil {
		row.Cordoned, row.CordonExpiresAt = true, w.Cordon.ExpiresAt
	}
	if w.Status == domain.Alive && !spec.PortRange.IsZero() {
		hash := fnv.New64a()
		hash.Write([]byte(domain.CanonicalHost(spec.Hostname)))
		row.HostHash = int64(hash.Sum64())
	}
	row.setOperations(w)
	return row, cmp.Or(err, row.setDetection(w))
}

// changeFilters returns the filter rows that the worker will have.
func (s *save) changeFilters(current []*filterRow, wanted []domain.AppFilter) (next []*filterRow) {
	for _, row := range current {
		if row.ours() && !slices.Contains(wanted, row.filter()) {
			s.removedFilters = append(s.removedFilters, row)
		} else {
			next = append(next, row)
		}
	}
	for _, filter := range wanted {
		if !slices.ContainsFunc(next, func(row *filterRow) bool { return row.filter() == filter }) {
			row := &filterRow{ID: uuid.New(), Worker: s.worker.ID, Key: filter.Key, Value: filter.Value}
			copy(row.ID[:], filterMark)
			s.newFilters, next = append(s.newFilters, row), append(next, row)
		}
	}
	return next
}

func instancesOnlyIn(these, others []domain.Instance, now time.Time) (rows []*instanceRow) {
	for i := range these {
		ref := these[i].Ref()
		if slices.ContainsFunc(others, func(other domain.Instance) bool { return other.Ref() == ref }) {
			continue
		}
		row := &instanceRow{Authority: ref.Authority, Backend: ref.Backend, InstanceID: ref.InstanceID}
		if ref.Backend == domain.DirectBackend {
			row.HeardAt = moment{now}
		}
		rows = append(rows, row)
	}
	return rows
}

// checkText refuses on both databases the text that only PostgreSQL would.
func (s *save) checkText(state *stateRow) error {
	err := cmp.Or(checkText(s.newRows), checkText(s.changedRows), checkText(s.newFilters), checkText([]*stateRow{state}), checkText(s.newInstances))
	for _, event := range s.events {
		err = cmp.Or(err, domain.CheckText("note", event.Note, len(event.Note)))
	}
	return err
}
