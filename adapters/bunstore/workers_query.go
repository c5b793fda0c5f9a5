package bunstore

import (
	"math"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	occupiedSlotsSQL = "coalesce(w.occupied_slots, 0)"
	unlimitedSQL     = "r.slots = -1"
	canTakeAppSQL    = "r.status = 'ALIVE' AND NOT r.cordoned AND r.traffic_bits <> 0 AND (" + unlimitedSQL + " OR r.slots > " + occupiedSlotsSQL + ")"
)

// matching is [domain.WorkerFilter.Matches] in SQL.
func (r workerRepository) matching(f domain.WorkerFilter) *bun.SelectQuery {
	q := r.db.NewSelect().Model((*stateRow)(nil)).Join("LEFT JOIN workers w ON w.authority = r.authority" + r.theirCollation)
	if len(f.IDs) > 0 {
		q.Where("r.id IN (?)", bun.List(f.IDs))
	}
	whereAnyOf(q, "r.authority", f.Authorities)
	whereAnyOf(q, "r.status", f.Statuses)
	whereAnyKindOf(q, "r.protocol", f.Protocols, domain.Protocols())
	whereAnyKindOf(q, "r.frontend_mode", f.FrontendModes, domain.FrontendModes())
	if len(f.Sources) > 0 {
		q.WhereGroup(" AND ", func(q *bun.SelectQuery) *bun.SelectQuery { return r.withAnySource(q, f.Sources) })
	}
	if len(f.Traffics) > 0 {
		q.Where("r.traffic_bits & ? <> 0", trafficBits(f.Traffics...))
	}
	if search := strings.ToLower(f.Search); !storable(search) {
		q.Where("false")
	} else if search != "" {
		q.Where("?0(r.folded_authority, ?1) > 0 OR ?0(r.folded_hostname, ?1) > 0", bun.Safe(r.position), search)
	}
	whereIs(q, f.Cordoned, "r.cordoned")
	whereIs(q, f.CanTakeApp, canTakeAppSQL)
	whereIs(q, f.DirectOnly, "r.status = 'ALIVE' AND r.source_bits = ?", sourceBits(domain.SourceDirect))
	whereIs(q, f.LostUnexpectedly, lostUnexpectedlySQL)
	whereIs(q, f.Archived, archivedSQL)
	whereAnyOf(q, "coalesce(r.version, '')", f.Versions)
	r.whereLabels(q, f.Labels)
	return q
}

// withAnySource looks in the document for a source that has no bit of its own.
func (r workerRepository) withAnySource(q *bun.SelectQuery, sources []domain.Source) *bun.SelectQuery {
	q.Where("r.source_bits & ? <> 0", sourceBits(sources...)&^otherBit)
	for _, source := range storableOnly(sources) {
		if sourceBits(domain.Source(source)) == otherBit {
			q.WhereOr("r.source_bits & ? <> 0 AND "+r.position+"("+r.jsonDocument+" ->> 'sources', ?) > 0", otherBit, `"`+source+`"`)
		}
	}
	return q
}

func whereIs(q *bun.SelectQuery, wanted *bool, condition string, args ...any) {
	switch {
	case wanted == nil:
	case *wanted:
		q.Where(condition, args...)
	default:
		q.Where("NOT ("+condition+")", args...)
	}
}

// ordered applies a query's order and its bounds.
func ordered(q *bun.SelectQuery, query domain.WorkerQuery) *bun.SelectQuery {
	order := totalOrder(query.Order)
	whereBeyond(q, order, query.After, false)
	whereBeyond(q, order, query.Before, true)
	for _, key := range order {
		column, _ := sortColumn(key.Field, &domain.SortKey{})
		if key.Descending != query.FromEnd {
			column += " DESC"
		}
		q.OrderExpr(column)
	}
	return q
}

// totalOrder ends with the authority, after which no key can matter.
func totalOrder(order []domain.Order) []domain.Order {
	order = append(slices.Clone(order), domain.Order{Field: domain.ByAuthority})
	return order[:slices.IndexFunc(order, func(o domain.Order) bool { return o.Field == domain.ByAuthority })+1]
}

// sortColumn returns a field's SQL, and the key's value of it.
func sortColumn(field domain.OrderField, key *domain.SortKey) (column string, value any) {
	text := func(s string) string { return domain.Storable(s, math.MaxInt) }
	switch field {
	case domain.ByHostname:
		return "r.hostname", text(key.Hostname)
	case domain.ByStatus:
		return "r.status", text(string(key.Status))
	case domain.ByStatusChangedAt:
		return "r.status_changed_at", bound(timeOf(key.StatusChangedAt.UnixMicro()))
	case domain.ByOccupiedSlots:
		return occupiedSlotsSQL, key.OccupiedSlots
	case domain.ByNodes:
		return "r.nodes", key.Nodes
	case domain.ByCreatedAt:
		return "r.created_at", bound(timeOf(key.CreatedAt.UnixMicro()))
	default:
		return "r.authority", text(key.Authority)
	}
}

// whereBeyond keeps the workers that sort after key, or before it.
func whereBeyond(q *bun.SelectQuery, order []domain.Order, key *domain.SortKey, before bool) {
	if key == nil {
		return
	}
	var condition any = bun.Safe("false")
	for _, o := range slices.Backward(order) {
		column, value := sortColumn(o.Field, key)
		beyond := ">"
		if o.Descending != before {
			beyond = "<"
		}
		if o.Field == domain.ByAuthority {
			condition = bun.SafeQuery(column+beyond+" ?", value)
		} else {
			condition = bun.SafeQuery(column+beyond+" ? OR ("+column+" = ? AND (?))", value, value, condition)
		}
	}
	q.Where("?", condition)
}
