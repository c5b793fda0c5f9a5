package application

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/discovery"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// RegistrySurvey is what one registry holds.
type RegistrySurvey struct {
	Source  domain.Source
	Address string
	// Err is why it could not be listed; Records is then empty.
	Err     error
	Records []SurveyedRecord
	// KeepaliveErr is set if keepalives may not be read; no record is then Lapsed.
	KeepaliveErr error
}

// SurveyedRecord is one record, as a coordinator that met it now would judge it.
type SurveyedRecord struct {
	Key string
	// Instance has no Backend, and only its Authority if Err is set.
	Instance domain.Instance
	// Err is a [*domain.BareRecordError] or a [*domain.FieldError].
	Err error
	// Stale means that it has no TTL or lease, and counts only once its heartbeat changes.
	Stale bool
	// Lapsed means that it claims a keepalive and lacks it, so it does not count.
	Lapsed bool
	// HeartbeatAt is on the worker's clock.
	HeartbeatAt time.Time
	TTL         time.Duration
	Leased      bool
}

// Survey lists each registry once, and writes nothing.
func Survey(ctx context.Context, registries []ports.Registry, staleAfter time.Duration) []RegistrySurvey {
	surveys := make([]RegistrySurvey, len(registries))
	for i, registry := range registries {
		surveys[i] = survey(ctx, registry, staleAfter)
	}
	return surveys
}

func survey(ctx context.Context, registry ports.Registry, staleAfter time.Duration) RegistrySurvey {
	result := RegistrySurvey{Source: registry.Source(), Address: registry.Address()}
	seen := map[string]bool{}
	_, result.Err = registry.List(ctx, func(page ports.Reading) error {
		lapsed, err := lapsedAmong(ctx, registry, page.Sightings)
		if errors.Is(err, domain.ErrForbidden) {
			result.KeepaliveErr = err
		} else if err != nil {
			return fmt.Errorf("read keepalives: %w", err)
		}
		for _, s := range page.Sightings {
			if seen[s.InstanceID] {
				continue
			}
			seen[s.InstanceID] = true
			record, err := s.Content.Decode()
			result.Records = append(result.Records, SurveyedRecord{
				Key: registry.Key(s.InstanceID), Instance: domain.Instance{Record: record, Source: registry.Source()}, Err: err,
				Stale: discovery.RecordOf(s, staleAfter).LooksStale(time.Now()), Lapsed: lapsed[s.InstanceID],
				HeartbeatAt: s.HeartbeatAt, TTL: s.TTL, Leased: s.Leased,
			})
		}
		return nil
	})
	if result.Err != nil {
		result.Records = nil
	}
	return result
}

// lapsedAmong returns the ids of the records that claim a keepalive and lack it.
func lapsedAmong(ctx context.Context, registry ports.Registry, records []ports.RawRecord) (map[string]bool, error) {
	var claimed []string
	for _, record := range records {
		if record.Keepalive > 0 {
			claimed = append(claimed, record.InstanceID)
		}
	}
	reader, ok := registry.(ports.KeepaliveReader)
	if !ok || len(claimed) == 0 {
		return nil, nil
	}
	found, err := reader.Keepalives(ctx, claimed)
	if err != nil {
		return nil, err
	}
	lapsed := map[string]bool{}
	for _, id := range claimed {
		_, present := found[id]
		lapsed[id] = !present
	}
	return lapsed, nil
}
