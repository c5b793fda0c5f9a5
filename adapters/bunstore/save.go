package bunstore

import (
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// save is how one worker's outcome gets into the tables, events apart.
type save struct {
	authority string
	outcome   domain.Outcome
	steps     []step
}

// planSave returns nil if there is nothing to write. Its error refuses the worker.
func planSave(f *found, outcome domain.Outcome, now time.Time) (*save, error) {
	if !outcome.Save && !outcome.WriteRow && len(outcome.Events) == 0 {
		if !driftedHarmlessly(f, outcome) {
			return nil, nil
		}
		outcome.Worker = f.Worker
	}
	s := &save{authority: f.Worker.Authority, outcome: outcome}
	w := &s.outcome.Worker
	imprint := f.imprint
	if outcome.WriteRow {
		if f.busy {
			return nil, ports.ErrRowBusy
		}
		if f.Row == nil {
			s.add(insertRow, append(rowValues(w, outcome.Row), w.Authority, w.CreatedAt, 0)...)
		} else {
			s.add(updateRow, rowValues(w, outcome.Row)...)
		}
		imprint = rowImprint(w.ID, outcome.Row) + filtersImprint(s.addFilters(f.filters))
	}
	values, err := workerValues(w, imprint)
	if err != nil {
		return nil, err
	}
	if f.known() {
		s.add(updateWorker, values...)
	} else {
		s.add(insertWorker, values...)
	}
	s.addInstances(f.Worker.Instances, now)
	return s, s.checkText()
}

// driftedHarmlessly reports a row that has changed in a way that the outcome
// accepts. Its new imprint is saved, or the row would count as drifted for ever.
func driftedHarmlessly(f *found, outcome domain.Outcome) bool {
	switch {
	case !f.known() || f.imprint == f.savedImprint:
		return false
	case f.Row == nil:
		return outcome.Row == nil && outcome.Worker.Mirrored
	}
	return outcome.Row != nil && len(f.Row.Diff(*outcome.Row)) == 0
}

func (s *save) add(statement *statement, values ...any) {
	s.steps = append(s.steps, step{statement, values})
}

// addFilters returns the filter rows that the worker will have.
func (s *save) addFilters(current []filterRow) []filterRow {
	wanted := s.outcome.Row.Spec.AppFilters
	var next []filterRow
	for _, row := range current {
		if row.ours() && !slices.Contains(wanted, row.AppFilter) {
			s.add(removeFilter, row.id.String())
		} else {
			next = append(next, row)
		}
	}
	for _, filter := range wanted {
		if !slices.ContainsFunc(next, func(row filterRow) bool { return row.AppFilter == filter }) {
			row := newFilterRow(filter)
			s.add(insertFilter, row.id.String(), s.outcome.Worker.ID.String(), row.Key, row.Value)
			next = append(next, row)
		}
	}
	return next
}

func (s *save) addInstances(before []domain.Instance, now time.Time) {
	after := s.outcome.Worker.Instances
	for i := range before {
		if gone := &before[i]; !hasInstance(after, gone) {
			s.add(removeInstance, s.authority, gone.Backend, gone.InstanceID)
		}
	}
	for i := range after {
		if added := &after[i]; !hasInstance(before, added) {
			var heardAt any
			if added.Backend == domain.DirectBackend {
				heardAt = now
			}
			s.add(insertInstance, s.authority, added.Backend, added.InstanceID, heardAt)
		}
	}
}

func hasInstance(instances []domain.Instance, wanted *domain.Instance) bool {
	for i := range instances {
		if instances[i].InstanceID == wanted.InstanceID && instances[i].Backend == wanted.Backend {
			return true
		}
	}
	return false
}

// checkText refuses on both databases the text that only PostgreSQL would.
func (s *save) checkText() error {
	for _, step := range s.steps {
		for i, value := range step.values {
			if text, ok := value.(string); ok && !storable(text) {
				return domain.CheckText(step.columns[i], text, len(text))
			}
		}
	}
	for _, event := range s.outcome.Events {
		if err := domain.CheckText("note", event.Note, len(event.Note)); err != nil {
			return err
		}
	}
	return nil
}
