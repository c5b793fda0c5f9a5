package bunstore

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

type verb int

const (
	insert verb = iota
	update
	remove
)

// statement is one kind of write, which each engine spells in its own SQL.
type statement struct {
	verb  verb
	table string
	// columns are the values of a row, in order. The first keys of them find the
	// row to update or remove; an update has one. The first key is a string.
	columns []string
	keys    int
}

// write applies a statement to rows, whose values are nil, string, int, int64,
// bool or time.Time.
type write struct {
	*statement
	rows [][]any
}

const (
	rowColumnNames = `id status nodes available_slots hostname api_port protocol frontend_mode tls_listen tls_advertised
		port_range wildcard_domain wildcard_traffic_port accepted_traffics filtered_apps_only
		traefik_last_used_marker_path updated_at`
	workerColumnNames = `authority id created_at status_changed_at cordon_expires_at host_hash port_start port_end slots nodes
		source_bits traffic_bits cordoned mirrored status protocol frontend_mode hostname folded_authority folded_hostname
		imprint document`
	eventColumnNames = "seq at worker_id authority kind from_status to_status reason source fields note"
)

var (
	insertRow      = &statement{insert, "workers", strings.Fields(rowColumnNames + " authority created_at occupied_slots"), 0}
	updateRow      = &statement{update, "workers", strings.Fields(rowColumnNames), 1}
	removeFilter   = &statement{remove, "worker_app_filters", strings.Fields("id"), 1}
	insertFilter   = &statement{insert, "worker_app_filters", strings.Fields("id worker property_name property_value"), 0}
	insertWorker   = &statement{insert, "rollcall_workers", strings.Fields(workerColumnNames), 0}
	updateWorker   = &statement{update, "rollcall_workers", strings.Fields(workerColumnNames), 1}
	removeInstance = &statement{remove, "rollcall_instances", strings.Fields("authority backend instance_id"), 3}
	insertInstance = &statement{insert, "rollcall_instances", strings.Fields("authority backend instance_id heard_at"), 0}
	insertEvent    = &statement{insert, "rollcall_events", strings.Fields(eventColumnNames), 0}
	moveHead       = &statement{update, "rollcall_log", strings.Fields("name head"), 1}

	// statements are in the order that the tables' constraints need.
	statements = []*statement{
		insertRow, updateRow, removeFilter, insertFilter, insertWorker, updateWorker,
		removeInstance, insertInstance, insertEvent, moveHead,
	}
)

// step is one row of a write.
type step struct {
	*statement
	values []any
}

// gather makes one write of all the steps of each statement.
func gather(saves []*save, more ...step) []write {
	writes := make([]write, len(statements))
	add := func(steps []step) {
		for _, s := range steps {
			w := &writes[slices.Index(statements, s.statement)]
			w.statement, w.rows = s.statement, append(w.rows, s.values)
		}
	}
	for _, s := range saves {
		add(s.steps)
	}
	add(more)
	return slices.DeleteFunc(writes, func(w write) bool { return w.rows == nil })
}

func rowValues(w *domain.Worker, row *domain.Row) []any {
	s := &row.Spec
	return append(make([]any, 0, len(insertRow.columns)),
		w.ID.String(), string(row.Status), row.Nodes, row.AvailableSlots, s.Hostname, s.APIPort,
		string(s.Protocol), string(s.FrontendMode), s.TLSListen, s.TLSAdvertised,
		orNull(portsText(s.PortRange)), orNull(s.WildcardDomain), orNull(s.WildcardTrafficPort),
		trafficsText(s.AcceptedTraffics), s.FilteredAppsOnly, orNull(s.TraefikMarkerPath), w.UpdatedAt,
	)
}

func workerValues(w *domain.Worker, imprint string) ([]any, error) {
	document, err := encodeWorker(w)
	s := &w.Spec
	hostname := strings.ToLower(s.Hostname)
	var cordonExpiresAt time.Time
	if w.Cordon != nil {
		cordonExpiresAt = w.Cordon.ExpiresAt
	}
	var hostHash any // a hostname may be too long for an index
	if w.Status == domain.Alive && !s.PortRange.IsZero() {
		hash := fnv.New64a()
		hash.Write([]byte(hostname))
		hostHash = int64(hash.Sum64())
	}
	return []any{
		w.Authority, w.ID.String(), w.CreatedAt, w.StatusChangedAt, timeOrNull(cordonExpiresAt),
		hostHash, s.PortRange.Start, s.PortRange.End, s.AvailableSlots(), w.Nodes,
		sourceBits(w.Sources...), trafficBits(s.AcceptedTraffics...), w.Cordon != nil, w.Mirrored,
		string(w.Status), string(s.Protocol), string(s.FrontendMode), s.Hostname, strings.ToLower(w.Authority), hostname,
		imprint, document,
	}, err
}

func eventValues(e *domain.Event) []any {
	return []any{
		e.Cursor.Seq, e.At, e.WorkerID.String(), e.Authority, string(e.Kind), string(e.From), string(e.To),
		string(e.Reason), string(e.Source), strings.Join(e.Fields, " "), e.Note,
	}
}

// The bits are stored, so new values go at the end of these lists.

func sourceBits(sources ...domain.Source) int {
	return bitsOf(sources, domain.SourceRedis, domain.SourceEtcd, domain.SourceDirect)
}

func trafficBits(kinds ...domain.TrafficKind) int {
	return bitsOf(kinds, domain.Interactive, domain.Inference)
}

// bitsOf gives the lowest bit to every value that is not known.
func bitsOf[T comparable](values []T, known ...T) int {
	bits := 0
	for _, value := range values {
		bits |= 1 << (slices.Index(known, value) + 1)
	}
	return bits
}
