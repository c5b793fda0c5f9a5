package application

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// directTick is how often direct heartbeats are saved and timeouts are checked.
func (c *Coordinator) directTick() time.Duration {
	return min(max(c.config.DirectTimeout/20, minInterval), time.Second)
}

// DirectPhase says how far direct registration has been phased out.
func (c *Coordinator) DirectPhase() domain.DirectPhase { return c.config.DirectPhase }

// Register makes record a live direct instance, replacing any of the same id.
// For a caller that sends no id, use [domain.InstanceIDOfAddress].
func (c *Coordinator) Register(ctx context.Context, record domain.Record) (domain.Worker, error) {
	if c.config.DirectPhase == domain.DirectDisabled {
		return domain.Worker{}, domain.ErrRegistrationDisabled
	}
	record.Spec = record.Spec.Normalized()
	if err := record.Validate(); err != nil {
		return domain.Worker{}, err
	}
	return c.admit(ctx, record, record.InstanceID)
}

// Heartbeat keeps a direct instance live, or revives it with the worker's spec.
// It fails while the coordinator is not [Coordinator.Writable].
func (c *Coordinator) Heartbeat(ctx context.Context, workerID uuid.UUID, instanceID string) (domain.Worker, error) {
	if c.config.DirectPhase == domain.DirectDisabled {
		return domain.Worker{}, domain.ErrRegistrationDisabled
	}
	worker, err := c.ownerOf(ctx, workerID, instanceID)
	if err != nil || slices.Contains(worker.DepartedIDs, instanceID) {
		return worker, err
	}
	record := domain.Record{InstanceID: instanceID, Authority: worker.Authority, Spec: worker.Spec}
	for _, instance := range worker.Instances {
		if instance.InstanceID != instanceID {
			continue
		}
		if instance.Source == domain.SourceDirect {
			c.warnIfDeprecated(worker.Authority)
			c.directBeats.Add(instance.Ref(), time.Now())
			if err := c.Writable(); err != nil {
				return domain.Worker{}, err
			}
			return worker, nil
		}
		record = instance.Record
	}
	return c.admit(ctx, record, "")
}

// Deregister is one instance's goodbye. It works in every phase.
func (c *Coordinator) Deregister(ctx context.Context, workerID uuid.UUID, instanceID string) (domain.Worker, error) {
	return c.DeregisterFor(ctx, workerID, instanceID, "")
}

// DeregisterFor is [Coordinator.Deregister] with a [domain.Goodbye.Reason].
func (c *Coordinator) DeregisterFor(ctx context.Context, workerID uuid.UUID, instanceID string, reason domain.Reason) (domain.Worker, error) {
	worker, err := c.ownerOf(ctx, workerID, instanceID)
	if err != nil {
		return domain.Worker{}, err
	}
	goodbye := domain.Goodbye{Authority: worker.Authority, InstanceID: instanceID, Reason: domain.WithdrawalReason(string(reason))}
	return c.requests.Apply(ctx, worker.Authority, domain.Intent{Evidence: domain.Evidence{Goodbyes: []domain.Goodbye{goodbye}}})
}

func (c *Coordinator) ownerOf(ctx context.Context, workerID uuid.UUID, instanceID string) (domain.Worker, error) {
	if err := domain.ValidateInstanceID(instanceID); err != nil {
		return domain.Worker{}, err
	}
	worker, err := c.lookups.Call(ctx, workerID)
	if err == nil && worker.ID == uuid.Nil {
		err = fmt.Errorf("worker %s: %w", workerID, domain.ErrNotFound)
	}
	return worker, err
}

// findWorkers gives the zero value for an id that no worker has.
func (c *Coordinator) findWorkers(ctx context.Context, ids []uuid.UUID) ([]domain.Worker, error) {
	var page domain.WorkerPage
	var err error
	if finder, ok := c.db.(ports.WorkerFinder); ok {
		page.Workers, err = finder.FindWorkers(ctx, ids)
	} else {
		page, err = c.db.Workers(ctx, domain.WorkerQuery{Filter: domain.WorkerFilter{IDs: ids}, Limit: len(ids)})
	}
	found := make(map[uuid.UUID]domain.Worker, len(page.Workers))
	for _, worker := range page.Workers {
		found[worker.ID] = worker
	}
	workers := make([]domain.Worker, len(ids))
	for i, id := range ids {
		workers[i] = found[id]
	}
	return workers, err
}

func (c *Coordinator) admit(ctx context.Context, record domain.Record, restarted string) (domain.Worker, error) {
	instance := domain.Instance{Record: record, Source: domain.SourceDirect, Backend: domain.DirectBackend}
	intent := domain.Intent{Evidence: domain.Evidence{Seen: []domain.Instance{instance}}, Restarted: restarted}
	c.warnIfDeprecated(record.Authority)
	// A timeout that commits after this sees it and spares the instance. One that
	// commits before is undone by the intent.
	c.directBeats.SaveNow(ctx, instance.Ref())
	return c.requests.Apply(ctx, record.Authority, intent)
}

func (c *Coordinator) warnIfDeprecated(authority string) {
	if c.config.DirectPhase != domain.DirectDeprecated {
		return
	}
	if _, named := c.warned.LoadOrStore(authority, struct{}{}); !named {
		c.log.Warn("worker uses direct registration, which is deprecated; have it announce in Redis or etcd", "authority", authority)
	}
}
