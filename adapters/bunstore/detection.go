package bunstore

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/appproxy-discovery/rollcall/domain"
)

// detectionVersion is the migration that adds the columns of this file.
const detectionVersion = "0002"

// lostUnexpectedlySQL is false of a row that a coordinator of release 1 has changed since.
const lostUnexpectedlySQL = "coalesce(r.status = 'LOST' AND r.unexpected_at = r.status_changed_at, false)"

// lossesDocument is the losses column. Its times are Unix microseconds.
type lossesDocument struct {
	At          int64    `json:"at"`
	Seen        string   `json:"seen,omitempty"`
	Excuse      string   `json:"excuse,omitempty"`
	InstanceIDs []string `json:"instances,omitempty"`
	Withdrawn   bool     `json:"withdrawn,omitempty"`
	LostAt      []int64  `json:"lost,omitempty"`
	StoppedAt   int64    `json:"stopped"`
}

// probeDocument is an item of the probes column, with the fields of [domain.Probe].
type probeDocument struct {
	URL     string   `json:"url"`
	Trusted bool     `json:"trusted,omitempty"`
	Problem string   `json:"problem,omitempty"`
	Ended   []string `json:"ended,omitempty"`
}

// setDetection leaves a column NULL where there is nothing to say.
func (row *stateRow) setDetection(w *domain.Worker) error {
	var losses, probes []byte
	var lossesErr, probesErr error
	if loss := w.Loss; !loss.At.IsZero() || len(w.LostAt) > 0 || !w.StoppedAt.IsZero() {
		d := lossesDocument{
			At: loss.At.UnixMicro(), Seen: loss.Seen, Excuse: loss.Excuse, InstanceIDs: loss.InstanceIDs, Withdrawn: loss.Withdrawn,
			StoppedAt: w.StoppedAt.UnixMicro(),
		}
		for _, at := range w.LostAt {
			d.LostAt = append(d.LostAt, at.UnixMicro())
		}
		losses, lossesErr = json.Marshal(d)
	}
	if len(w.Probes) > 0 {
		var d []probeDocument
		for _, probe := range w.Probes {
			d = append(d, probeDocument(probe))
		}
		probes, probesErr = json.Marshal(d)
	}
	if row.Losses, row.Probes = string(losses), string(probes); w.LostUnexpectedly() {
		row.UnexpectedAt = w.StatusChangedAt
	}
	return cmp.Or(lossesErr, probesErr)
}

func (j *joinedRows) readDetection(w *domain.Worker) error {
	var probes []probeDocument
	if len(j.Probes) > 0 {
		if err := json.Unmarshal(j.Probes, &probes); err != nil {
			return fmt.Errorf("read the probes of %s: %w", domain.Excerpt(j.Name), err)
		}
	}
	for _, probe := range probes {
		w.Probes = append(w.Probes, domain.Probe(probe))
	}
	if len(j.Losses) == 0 {
		return nil
	}
	var d lossesDocument
	if err := json.Unmarshal(j.Losses, &d); err != nil {
		return fmt.Errorf("read the losses of %s: %w", domain.Excerpt(j.Name), err)
	}
	w.Loss = domain.Loss{At: timeOf(d.At), Seen: d.Seen, Excuse: d.Excuse, InstanceIDs: d.InstanceIDs, Withdrawn: d.Withdrawn}
	w.StoppedAt = timeOf(d.StoppedAt)
	for _, at := range d.LostAt {
		w.LostAt = append(w.LostAt, timeOf(at))
	}
	return nil
}
