package bunstore

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// workerDocument is the stored form of a worker. Its keys are short because a
// large fleet writes them often, and its times are Unix microseconds.
//
// Add no key, here or in its parts: a coordinator of release 1 drops those that it
// does not know when it rewrites a worker. Use a new table or a nullable column.
// [storedSpec] has the one exception.
type workerDocument struct {
	ID              uuid.UUID          `json:"id"`
	Status          domain.Status      `json:"status"`
	StatusReason    domain.Reason      `json:"reason"`
	StatusChangedAt int64              `json:"changed"`
	Spec            storedSpec         `json:"spec"`
	Nodes           int                `json:"nodes,omitempty"`
	Sources         []domain.Source    `json:"sources,omitempty"`
	Instances       []instanceDocument `json:"instances,omitempty"`
	LastSeenAt      int64              `json:"seen"`
	Cordon          *cordonDocument    `json:"cordon,omitempty"`
	Mirrored        bool               `json:"mirrored,omitempty"`
	RetiredIDs      []string           `json:"retired,omitempty"`
	DepartedIDs     []string           `json:"departed,omitempty"`
	CreatedAt       int64              `json:"created"`
	UpdatedAt       int64              `json:"updated"`
}

type instanceDocument struct {
	ID                string            `json:"id"`
	Source            domain.Source     `json:"source"`
	Backend           string            `json:"backend"`
	Version           string            `json:"version,omitempty"`
	PrometheusAddress string            `json:"metrics,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	// Spec is nil where it is the worker's.
	Spec         *storedSpec `json:"spec,omitempty"`
	RegisteredAt int64       `json:"registered"`
	FirstSeenAt  int64       `json:"first"`
	LastSeenAt   int64       `json:"seen"`
}

type cordonDocument struct {
	Reason    string `json:"reason"`
	At        int64  `json:"at"`
	ExpiresAt int64  `json:"expires"`
}

func encodeWorker(w *domain.Worker) (string, error) {
	d := workerDocument{
		ID: w.ID, Status: w.Status, StatusReason: w.StatusReason, StatusChangedAt: w.StatusChangedAt.UnixMicro(),
		Spec: newStoredSpec(&w.Spec), Nodes: w.Nodes, Sources: w.Sources, LastSeenAt: w.LastSeenAt.UnixMicro(),
		Mirrored: w.Mirrored, RetiredIDs: w.RetiredIDs, DepartedIDs: w.DepartedIDs,
		CreatedAt: w.CreatedAt.UnixMicro(), UpdatedAt: w.UpdatedAt.UnixMicro(),
	}
	if c := w.Cordon; c != nil {
		d.Cordon = &cordonDocument{c.Reason, c.At.UnixMicro(), c.ExpiresAt.UnixMicro()}
	}
	for _, i := range w.Instances {
		instance := instanceDocument{
			ID: i.InstanceID, Source: i.Source, Backend: i.Backend,
			Version: i.Version, PrometheusAddress: i.PrometheusAddress, Labels: i.Labels,
			RegisteredAt: i.RegisteredAt.UnixMicro(), FirstSeenAt: i.FirstSeenAt.UnixMicro(), LastSeenAt: i.LastSeenAt.UnixMicro(),
		}
		if !identical(i.Spec, w.Spec) {
			instance.Spec = new(newStoredSpec(&i.Spec))
		}
		d.Instances = append(d.Instances, instance)
	}
	text, err := json.Marshal(&d)
	return string(text), err
}

// identical is stricter than Diff, to which order is no difference.
func identical(a, b domain.Spec) bool {
	return slices.Equal(a.AcceptedTraffics, b.AcceptedTraffics) && slices.Equal(a.AppFilters, b.AppFilters) && len(a.Diff(b)) == 0
}

func decodeWorker(authority string, text []byte, row *storedSpec) (domain.Worker, error) {
	var d workerDocument
	if err := json.Unmarshal(text, &d); err != nil {
		return domain.Worker{}, fmt.Errorf("read the rollcall_workers row of %s: %w", domain.Excerpt(authority), err)
	}
	w := domain.Worker{
		ID: d.ID, Authority: authority, Status: d.Status, StatusReason: d.StatusReason, StatusChangedAt: timeOf(d.StatusChangedAt),
		Spec: d.Spec.completed(text, row).spec(), Nodes: d.Nodes, Sources: d.Sources, LastSeenAt: timeOf(d.LastSeenAt),
		Mirrored: d.Mirrored, RetiredIDs: d.RetiredIDs, DepartedIDs: d.DepartedIDs,
		CreatedAt: timeOf(d.CreatedAt), UpdatedAt: timeOf(d.UpdatedAt),
	}
	if c := d.Cordon; c != nil {
		w.Cordon = &domain.Cordon{Reason: c.Reason, At: timeOf(c.At), ExpiresAt: timeOf(c.ExpiresAt)}
	}
	for _, i := range d.Instances {
		record := domain.Record{
			InstanceID: i.ID, Authority: authority, Version: i.Version, PrometheusAddress: i.PrometheusAddress,
			Labels: i.Labels, Spec: w.Spec, RegisteredAt: timeOf(i.RegisteredAt),
		}
		if i.Spec != nil {
			record.Spec = i.Spec.completed(text, row).spec()
		}
		w.Instances = append(w.Instances, domain.Instance{
			Record: record, Source: i.Source, Backend: i.Backend, FirstSeenAt: timeOf(i.FirstSeenAt), LastSeenAt: timeOf(i.LastSeenAt),
		})
	}
	return w, nil
}

func timeOf(microseconds int64) time.Time { return time.UnixMicro(microseconds).UTC() }
