package bunstore

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// filterRow is one row of worker_app_filters.
type filterRow struct {
	id uuid.UUID
	domain.AppFilter
}

// filterMark starts the id of every filter row that we insert: "rollca", then
// UUID version 8, which Backend.AI never generates. A row stays ours even if
// somebody edits it.
const filterMark = "rollca\x80"

func newFilterRow(filter domain.AppFilter) filterRow {
	id := uuid.New()
	copy(id[:], filterMark)
	return filterRow{id, filter}
}

func (f filterRow) ours() bool { return string(f.id[:len(filterMark)]) == filterMark }

func decodeFilters(text []byte) ([]filterRow, error) {
	tuples, err := decodeList[[3]string](text)
	var rows []filterRow
	for _, tuple := range tuples {
		id, err := uuid.Parse(tuple[0])
		if err != nil {
			return nil, err
		}
		rows = append(rows, filterRow{id, domain.AppFilter{Key: tuple[1], Value: tuple[2]}})
	}
	return rows, err
}

// splitFilters returns each side in the order of a normalized spec.
func splitFilters(rows []filterRow) (ours, others []domain.AppFilter) {
	slices.SortFunc(rows, func(a, b filterRow) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) })
	for _, row := range rows {
		if row.ours() {
			ours = append(ours, row.AppFilter)
		} else {
			others = append(others, row.AppFilter)
		}
	}
	return ours, others
}

// Arrays travel as text, such as {1,2}, which is also how SQLite stores them.

func arrayElements(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '{' || r == '}' || r == ',' })
}

func portsText(r domain.PortRange) string {
	if r.IsZero() {
		return ""
	}
	return "{" + strconv.Itoa(r.Start) + "," + strconv.Itoa(r.End) + "}"
}

// parsePorts gives no range unless the array is two numbers.
func parsePorts(text string) domain.PortRange {
	if elements := arrayElements(text); len(elements) == 2 {
		start, startErr := strconv.Atoi(elements[0])
		end, endErr := strconv.Atoi(elements[1])
		if startErr == nil && endErr == nil {
			return domain.PortRange{Start: start, End: end}
		}
	}
	return domain.PortRange{}
}

func trafficsText(kinds []domain.TrafficKind) string {
	return "{" + strings.Join(storableOnly(kinds), ",") + "}"
}

func parseTraffics(text string) []domain.TrafficKind {
	var kinds []domain.TrafficKind
	for _, element := range arrayElements(text) {
		if element != "NULL" {
			kinds = append(kinds, domain.TrafficKind(element))
		}
	}
	return kinds
}

// An imprint is a workers row and its filter rows as one text, which SQL and Go
// both compute. It leaves out the columns that we never write. Comparing it with
// the stored one finds drift in one statement, however odd a row's values are.
const (
	rowImprintSQL = `concat(w.id, '|', w.status, '|', w.nodes, '|', w.available_slots, '|', w.hostname, '|', w.api_port,
		'|', w.protocol, '|', w.frontend_mode, '|', w.port_range, '|', w.wildcard_domain, '|', w.wildcard_traffic_port,
		'|', w.accepted_traffics, '|', w.traefik_last_used_marker_path, '|',
		CAST(w.tls_listen AS integer), CAST(w.tls_advertised AS integer), CAST(w.filtered_apps_only AS integer))`
	filtersImprintSQL = `string_agg(concat('|', property_name, '=', property_value), '' ORDER BY id)`
)

func rowImprint(id uuid.UUID, row *domain.Row) string {
	s := &row.Spec
	trafficPort := ""
	if s.WildcardTrafficPort != 0 {
		trafficPort = strconv.Itoa(s.WildcardTrafficPort)
	}
	return strings.Join([]string{
		id.String(), string(row.Status), strconv.Itoa(row.Nodes), strconv.Itoa(row.AvailableSlots), s.Hostname, strconv.Itoa(s.APIPort),
		string(s.Protocol), string(s.FrontendMode), portsText(s.PortRange), s.WildcardDomain, trafficPort,
		trafficsText(s.AcceptedTraffics), s.TraefikMarkerPath,
		digit(s.TLSListen) + digit(s.TLSAdvertised) + digit(s.FilteredAppsOnly),
	}, "|")
}

func digit(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

func filtersImprint(rows []filterRow) string {
	slices.SortFunc(rows, func(a, b filterRow) int { return bytes.Compare(a.id[:], b.id[:]) })
	var imprint strings.Builder
	for _, row := range rows {
		imprint.WriteString("|" + row.Key + "=" + row.Value)
	}
	return imprint.String()
}
