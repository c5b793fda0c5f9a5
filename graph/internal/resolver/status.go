package resolver

import (
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

func statusModel(s domain.DiscoveryStatus) model.DiscoveryStatus {
	return model.DiscoveryStatus{
		Health:                    s.Health,
		ServiceGroup:              s.ServiceGroup,
		Backends:                  convert(s.Backends, backendModel),
		AliveWorkers:              s.Census.Alive,
		LostWorkers:               s.Census.Lost,
		UnexpectedlyLostWorkers:   s.Census.LostUnexpectedly,
		TerminatedWorkers:         s.Census.Terminated,
		ArchivedLostWorkers:       s.Census.ArchivedLost,
		ArchivedTerminatedWorkers: s.Census.ArchivedTerminated,
		CordonedWorkers:           s.Census.Cordoned,
		HeldWorkers:               s.HeldCount,
		HeldAuthorities:           s.Held,
		RejectedRecords:           convert(s.Rejected, rejectedModel),
		RejectedRecordCount:       s.RejectedCount,
		StaleRecordCount:          s.StaleCount,
		BareRecords:               s.Bare,
		BareRecordCount:           s.BareCount,
		Migration: model.DiscoveryMigration{
			Phase:                 s.DirectPhase,
			NextPhase:             optional(s.DirectPhase.Next()),
			NextPhaseSafe:         s.NextPhaseSafe(),
			DirectOnlyWorkers:     s.Census.DirectOnly,
			DiscoveredOnlyWorkers: s.Census.DiscoveredOnly,
			BothWorkers:           s.Census.Both,
			MirroredWorkers:       s.Census.Mirrored,
		},
		Attached:          s.Attached,
		LastForcedRefresh: forcedModel(s.Refresh),
		Leader:            s.Leader,
		DatabaseError:     optional(s.DatabaseError),
		WriteError:        optional(s.WriteError),
		StaleReason:       optional(s.StaleReason),
		WebhookErrors: convert(s.SinkErrors, func(e domain.SinkError) model.WebhookError {
			return model.WebhookError{Webhook: e.Sink, EventCursor: e.Event.String(), Error: e.Error, Since: e.Since}
		}),
		LastSyncAt: optional(s.LastSyncAt),
		ServerTime: s.Now,
	}
}

func forcedModel(r domain.RefreshOutcome) *model.ForcedRefresh {
	if r.ForcedAt.IsZero() {
		return nil
	}
	return &model.ForcedRefresh{Actor: optional(r.ForcedBy), At: r.ForcedAt}
}

func backendModel(b domain.BackendStatus) model.BackendStatus {
	return model.BackendStatus{
		Source:        b.Source,
		Address:       b.Address,
		Health:        b.Health,
		Records:       b.Records,
		LastSuccessAt: optional(b.LastSuccessAt),
		LastError:     optional(b.LastError),
		FailingSince:  optional(b.FailingSince),
		Hints:         optional(b.Hints),
		Hold:          holdModel(b),
	}
}

func holdModel(b domain.BackendStatus) *model.DiscoveryHold {
	if b.HoldUntil.IsZero() {
		return nil
	}
	return &model.DiscoveryHold{Reason: b.HoldReason, Until: b.HoldUntil}
}

func rejectedModel(r domain.RejectedRecord) model.RejectedRecord {
	return model.RejectedRecord{
		Source:    r.Source,
		Key:       r.Key,
		Authority: optional(r.Authority),
		Field:     optional(r.Field),
		Reason:    r.Reason,
		Fix:       optional(r.Fix),
		Since:     optional(r.Since),
	}
}
