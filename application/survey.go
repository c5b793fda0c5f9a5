package application

import (
	"context"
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
	// HeartbeatAt is on the worker's clock.
	HeartbeatAt time.Time
	TTL         time.Duration
	Leased      bool
}

// Survey lists each registry once, and writes nothing.
func Survey(ctx context.Context, registries []ports.Registry, staleAfter time.Duration) []RegistrySurvey {
	surveys := make([]RegistrySurvey, len(registries))
	for i, registry := range registries {
		var records []SurveyedRecord
		seen := map[string]bool{}
		_, err := registry.List(ctx, func(page ports.Reading) error {
			for _, s := range page.Sightings {
				if seen[s.InstanceID] {
					continue
				}
				seen[s.InstanceID] = true
				record, err := s.Content.Decode()
				records = append(records, SurveyedRecord{
					Key: registry.Key(s.InstanceID), Instance: domain.Instance{Record: record, Source: registry.Source()}, Err: err,
					Stale: discovery.RecordOf(s, staleAfter).LooksStale(time.Now()), HeartbeatAt: s.HeartbeatAt, TTL: s.TTL, Leased: s.Leased,
				})
			}
			return nil
		})
		if surveys[i] = (RegistrySurvey{Source: registry.Source(), Address: registry.Address(), Err: err}); err == nil {
			surveys[i].Records = records
		}
	}
	return surveys
}
