package bunstore

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// operationsVersion is the migration that adds the columns of this file. A coordinator of
// release 1 leaves them as they were, so archived_at and cordon_at say what they belong to.
const operationsVersion = "0004"

const archivedSQL = "coalesce(r.archived_at = r.status_changed_at, false)"

func withOperations(q *bun.SelectQuery) *bun.SelectQuery {
	return q.ColumnExpr("r.labels, r.version, r.archived_at, r.cordon_actor, r.cordon_at, r.former_domain, r.former_domain_from, r.former_domain_until")
}

// encodeLabels returns JSON in which each label starts a line, so that a search for that line is exact.
func encodeLabels(labels map[string]string) string {
	if len(labels) == 0 {
		return ""
	}
	text, _ := json.MarshalIndent(labels, "", "") // text always encodes
	return string(text)
}

func (r workerRepository) whereLabels(q *bun.SelectQuery, labels []domain.Label) {
	for key, values := range domain.ValuesByKey(labels) {
		q.WhereGroup(" AND ", func(q *bun.SelectQuery) *bun.SelectQuery {
			for _, value := range values {
				line := strings.TrimSuffix(strings.TrimPrefix(encodeLabels(map[string]string{key: value}), "{"), "\n}")
				q.WhereOr("?(r.labels, ?) > 0", bun.Safe(r.position), line)
			}
			return q
		})
	}
}

func (row *stateRow) setOperations(w *domain.Worker) {
	row.Labels, row.Version = encodeLabels(w.Labels), w.Version
	row.FormerDomain, row.FormerDomainFrom, row.FormerDomainUntil = w.FormerDomain.Name, w.FormerDomain.From, w.FormerDomain.Until
	if w.Archived {
		row.ArchivedAt = w.StatusChangedAt
	}
	if w.Cordon != nil {
		row.CordonActor, row.CordonAt = w.Cordon.Actor, w.Cordon.At
	}
}

func (j *joinedRows) readOperations(w *domain.Worker) error {
	w.Version, w.Archived = j.Version, !j.ArchivedAt.at.IsZero() && j.ArchivedAt.at.Equal(w.StatusChangedAt)
	w.FormerDomain = domain.FormerDomain{Name: j.FormerDomain, From: j.FormerDomainFrom.at, Until: j.FormerDomainUntil.at}
	if w.Cordon != nil && w.Cordon.At.Equal(j.CordonAt.at) {
		w.Cordon.Actor = j.CordonActor
	}
	if len(j.Labels) == 0 {
		return nil
	}
	if err := json.Unmarshal(j.Labels, &w.Labels); err != nil {
		return fmt.Errorf("read the labels of %s: %w", domain.Excerpt(j.Name), err)
	}
	return nil
}
