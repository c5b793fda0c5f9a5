package bunstore

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// joinedRows is what the tables hold under one authority, as one query returns it.
type joinedRows struct {
	// workerRow is zero if there is none.
	workerRow `bun:",extend"`

	// Name is the authority, whichever table has it.
	Name string `bun:",scanonly"`
	// Document is empty if no outcome has been saved.
	Document                                                  []byte         `bun:",scanonly"`
	Losses, Probes                                            []byte         `bun:",scanonly"`
	Filters                                                   []*filterRow   `bun:",scanonly"`
	Instances                                                 []*instanceRow `bun:",scanonly"`
	Labels                                                    []byte         `bun:",scanonly"`
	Version, CordonActor, FormerDomain                        string         `bun:",scanonly"`
	ArchivedAt, CordonAt, FormerDomainFrom, FormerDomainUntil moment         `bun:",scanonly"`

	// RowFingerprint is that of the workers row now, without its filters.
	RowFingerprint   string `bun:",scanonly"`
	SavedFingerprint string `bun:",scanonly"`
	// Busy means that somebody else has locked the workers row.
	Busy bool `bun:",scanonly"`
}

func (j *joinedRows) hasRow() bool { return j.ID != uuid.Nil }

// fingerprint is empty where there is no workers row.
func (j *joinedRows) fingerprint() string {
	if !j.hasRow() {
		return ""
	}
	return j.RowFingerprint + filtersFingerprint(j.Filters)
}

// worker keeps the saved id and creation time, which filters and cursors go by,
// even if somebody has made the row anew.
func (j *joinedRows) worker() (w domain.Worker, err error) {
	if w.Authority = j.Name; len(j.Document) > 0 {
		w, err = decodeWorker(j.Name, j.Document, &j.storedSpec)
		err = cmp.Or(err, j.readDetection(&w), j.readOperations(&w))
	}
	for _, row := range j.Instances {
		for i := range w.Instances {
			if instance := &w.Instances[i]; instance.Backend == row.Backend && instance.InstanceID == row.InstanceID {
				instance.LastSeenAt, w.LastSeenAt = later(instance.LastSeenAt, row.SeenAt.at), later(w.LastSeenAt, row.SeenAt.at)
			}
		}
	}
	if j.hasRow() {
		w.UpdatedAt, w.OccupiedSlots, w.OtherFilters = j.UpdatedAt.at, j.OccupiedSlots, j.appFilters(false)
	}
	return w, err
}

// stored takes the database's time.
func (j *joinedRows) stored(now time.Time) (stored domain.Stored, err error) {
	stored.Worker, err = j.worker()
	if j.hasRow() {
		stored.Worker.ID, stored.Worker.CreatedAt = j.ID, j.CreatedAt.at
		stored.Row = &domain.Row{Status: j.Status, Nodes: j.Nodes, AvailableSlots: j.AvailableSlots, Spec: j.spec()}
		stored.Row.Spec.AppFilters = j.appFilters(true)
	}
	for _, row := range j.Instances {
		if row.Backend == domain.DirectBackend {
			if stored.DirectSilence == nil {
				stored.DirectSilence = map[string]time.Duration{}
			}
			stored.DirectSilence[row.InstanceID] = now.Sub(row.HeardAt.at)
		}
	}
	return stored, err
}

// appFilters returns ours or the others', in the order of a normalized spec.
func (j *joinedRows) appFilters(ours bool) (filters []domain.AppFilter) {
	for _, row := range j.Filters {
		if row.ours() == ours {
			filters = append(filters, row.filter())
		}
	}
	slices.SortFunc(filters, func(a, b domain.AppFilter) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	})
	return filters
}

// filterMark starts the id of every filter row that we insert: "rollca", then
// UUID version 8, which Backend.AI never generates. A row stays ours even if
// somebody edits it.
const filterMark = "rollca\x80"

func (f *filterRow) ours() bool { return string(f.ID[:len(filterMark)]) == filterMark }

func (f *filterRow) filter() domain.AppFilter { return domain.AppFilter{Key: f.Key, Value: f.Value} }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
