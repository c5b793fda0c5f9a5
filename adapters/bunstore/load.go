package bunstore

import (
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// found is all that the tables hold under one authority.
type found struct {
	domain.Stored
	filters []filterRow
	// imprint is that of the rows now, and savedImprint that of the last update.
	// Either is empty where there is no workers row.
	imprint, savedImprint string
	// busy means that somebody else has locked the workers row.
	busy bool
}

func nothingUnder(authority string) *found {
	return &found{Stored: domain.Stored{Worker: domain.Worker{Authority: authority}}}
}

// known reports whether an outcome has been saved.
func (f *found) known() bool { return f.Worker.Status != "" }

// In every query, r is rollcall_workers and w is workers.

func (d dialect) heartbeatsColumn() string {
	return "(SELECT " + d.jsonList + "(" + d.jsonTuple + `(i.backend, i.instance_id, i.seen_at))
		FROM rollcall_instances i WHERE i.authority = r.authority AND i.seen_at IS NOT NULL)`
}

func (d dialect) filtersColumn() string {
	return "(SELECT " + d.jsonList + "(" + d.jsonTuple + `(f.id, f.property_name, f.property_value))
		FROM worker_app_filters f WHERE f.worker = w.id)`
}

func (d dialect) rowColumns() string {
	return `coalesce(CAST(w.id AS text), ''), w.created_at, w.updated_at, coalesce(w.occupied_slots, 0),
		coalesce(w.status, ''), coalesce(w.nodes, 0), coalesce(w.available_slots, 0),
		coalesce(w.hostname, ''), coalesce(w.api_port, 0),
		coalesce(CAST(w.protocol AS text), ''), coalesce(CAST(w.frontend_mode AS text), ''),
		coalesce(w.tls_listen, false), coalesce(w.tls_advertised, false), coalesce(CAST(w.port_range AS text), ''),
		coalesce(w.wildcard_domain, ''), coalesce(w.wildcard_traffic_port, 0),
		coalesce(CAST(w.accepted_traffics AS text), ''), coalesce(w.filtered_apps_only, false),
		coalesce(w.traefik_last_used_marker_path, ''), ` + d.filtersColumn() + ", " + rowImprintSQL
}

// loadQuery reads what scanFound needs. names is a table n with a column authority.
func (d dialect) loadQuery(names string) string {
	return "SELECT n.authority, r.document, coalesce(r.imprint, ''), " + d.heartbeatsColumn() + ", " + d.rowColumns() +
		" FROM " + names + `
		LEFT JOIN rollcall_workers r ON r.authority = n.authority
		LEFT JOIN workers w ON w.authority = n.authority
		WHERE r.authority IS NOT NULL OR w.id IS NOT NULL`
}

// loadedRow is one row of a loadQuery.
type loadedRow struct {
	authority, savedImprint, imprint         string
	document, heartbeats, filters            []byte
	id, status, protocol, mode, ports, kinds string
	createdAt, updatedAt                     moment
	occupiedSlots                            int
	row                                      domain.Row
}

func scanFound(rows resultSet) (map[string]*found, error) {
	var l loadedRow
	spec := &l.row.Spec
	destinations := []any{
		&l.authority, &l.document, &l.savedImprint, &l.heartbeats,
		&l.id, &l.createdAt, &l.updatedAt, &l.occupiedSlots, &l.status, &l.row.Nodes, &l.row.AvailableSlots,
		&spec.Hostname, &spec.APIPort, &l.protocol, &l.mode, &spec.TLSListen, &spec.TLSAdvertised, &l.ports,
		&spec.WildcardDomain, &spec.WildcardTrafficPort, &l.kinds, &spec.FilteredAppsOnly,
		&spec.TraefikMarkerPath, &l.filters, &l.imprint,
	}
	workers := map[string]*found{}
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return nil, err
		}
		f, err := l.found()
		if err != nil {
			return nil, err
		}
		workers[l.authority] = f
	}
	return workers, rows.Err()
}

func (l *loadedRow) found() (f *found, err error) {
	f = nothingUnder(l.authority)
	f.savedImprint = l.savedImprint
	if l.document != nil {
		if f.Worker, err = workerOf(l.authority, l.document, l.heartbeats); err != nil {
			return nil, err
		}
	}
	if l.id == "" {
		return f, nil
	}
	if f.Worker.ID, err = uuid.Parse(l.id); err != nil {
		return nil, err
	}
	if f.filters, err = decodeFilters(l.filters); err != nil {
		return nil, err
	}
	f.imprint = l.imprint + filtersImprint(f.filters)
	f.Worker.CreatedAt, f.Worker.UpdatedAt, f.Worker.OccupiedSlots = l.createdAt.Time, l.updatedAt.Time, l.occupiedSlots

	f.Row = new(l.row)
	f.Row.Status = domain.Status(l.status)
	spec := &f.Row.Spec
	spec.Protocol, spec.FrontendMode = domain.Protocol(l.protocol), domain.FrontendMode(l.mode)
	spec.PortRange, spec.AcceptedTraffics = parsePorts(l.ports), parseTraffics(l.kinds)
	spec.AppFilters, f.Worker.OtherFilters = splitFilters(f.filters)
	return f, nil
}

// workerOf decodes a worker, and moves its times up to its saved heartbeats.
func workerOf(authority string, document, heartbeats []byte) (domain.Worker, error) {
	w, err := decodeWorker(authority, document)
	if err != nil {
		return w, err
	}
	tuples, err := decodeList[[3]string](heartbeats)
	for _, tuple := range tuples {
		var seenAt moment
		if err := seenAt.Scan(tuple[2]); err != nil {
			return w, err
		}
		for i := range w.Instances {
			if instance := &w.Instances[i]; instance.Backend == tuple[0] && instance.InstanceID == tuple[1] {
				instance.LastSeenAt, w.LastSeenAt = later(instance.LastSeenAt, seenAt.Time), later(w.LastSeenAt, seenAt.Time)
			}
		}
	}
	return w, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
