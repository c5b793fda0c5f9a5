package bunstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Inspection describes a database that answered.
type Inspection struct {
	// Server is the product and its version, such as "PostgreSQL 15.4".
	Server string
	// Now is the database's clock.
	Now time.Time
	// SchemaVersion is the latest migration applied, empty before the first.
	// LatestSchemaVersion is the latest that this binary holds.
	SchemaVersion, LatestSchemaVersion string
	Owner                              Owner
	// Protocols are those that the workers table can hold, or will once it is made.
	Protocols []domain.Protocol
	// HasLeader reports whether a coordinator leads discovery now.
	HasLeader bool
	// Unfit is why [Store.Prepare] would refuse these tables; nil if it would not.
	Unfit error
}

// Inspect looks at a database without changing it, or getting in the way of a
// coordinator that uses it. Its errors are those of [Open] and [Store.Prepare].
func Inspect(ctx context.Context, config Config) (Inspection, error) {
	s, err := Open(config)
	if err != nil {
		return Inspection{}, err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	inspection, err := s.inspect(ctx)
	if err != nil {
		return Inspection{}, s.startFailure(ctx, err)
	}
	return inspection, nil
}

func (s *Store) inspect(ctx context.Context) (Inspection, error) {
	server, current, err := s.survey(ctx)
	if err != nil {
		return Inspection{}, err
	}
	i := Inspection{
		Server: server.version, SchemaVersion: current.version, LatestSchemaVersion: current.latest(),
		Owner: current.owner, Protocols: allProtocols(), Unfit: s.checkSchema(ctx, current),
	}
	if _, unfit := errors.AsType[unfitError](i.Unfit); i.Unfit != nil && !unfit {
		return i, i.Unfit
	}
	if current.owner != OwnerNobody {
		if i.Protocols, err = s.engine.protocols(ctx, s.read); err != nil {
			return i, err
		}
	}
	if current.version != "" {
		if i.HasLeader, err = s.engine.hasLeader(ctx); err != nil {
			return i, err
		}
	}
	i.Now, err = s.engine.clock(ctx, s.read)
	return i, err
}

func (s *Store) survey(ctx context.Context) (server, schemaState, error) {
	server, err := s.engine.examine(ctx)
	if err != nil {
		return server, schemaState{}, err
	}
	if server.absent {
		empty, err := s.emptySchema()
		return server, empty, err
	}
	current, err := s.readSchema(ctx, s.read)
	return server, current, err
}

func allProtocols() []domain.Protocol {
	return []domain.Protocol{domain.HTTP, domain.GRPC, domain.HTTP2, domain.TCP, domain.Preopen, domain.VNC, domain.RDP}
}

// Preview is what an update would do to one worker.
type Preview struct {
	Stored  domain.Stored
	Outcome domain.Outcome
}

// Preview calls decide for each of the authorities and for every other worker in
// the database, in order of authority, and saves nothing. It needs no
// [Store.Prepare], and no table of ours.
func (s *Store) Preview(ctx context.Context, authorities []string, decide ports.Decide) ([]Preview, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	workers, err := s.loadAll(ctx)
	if err != nil {
		return nil, s.startFailure(ctx, err)
	}
	for _, authority := range authorities {
		if workers[authority] == nil {
			workers[authority] = &joinedRows{Name: authority}
		}
	}
	previews := make([]Preview, 0, len(workers))
	for _, authority := range slices.Sorted(maps.Keys(workers)) {
		stored, err := workers[authority].stored(time.Now())
		if err != nil {
			return nil, s.startFailure(ctx, err)
		}
		previews = append(previews, Preview{stored, decide(stored)})
	}
	return previews, nil
}

// PeekReport is [Store.Report] without [Store.Prepare], for a database that has a leader.
func (s *Store) PeekReport(ctx context.Context) (domain.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	report, err := s.readReport(ctx)
	return report, s.failure(ctx, err)
}

func (s *Store) loadAll(ctx context.Context) (map[string]*joinedRows, error) {
	_, current, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.checkSchema(ctx, current); err != nil {
		return nil, err
	}
	if current.owner == OwnerNobody {
		return map[string]*joinedRows{}, nil
	}
	return s.workers(s.read).all(ctx, current.version)
}
