package bunstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// anyEpoch fences nothing. A leader's epoch is at least 1.
const anyEpoch = 0

// heartbeatBatch keeps each statement short, since an update may wait for it.
const heartbeatBatch = 1000

// Update implements [ports.Updater].
func (s *Store) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	return s.update(ctx, anyEpoch, authorities, decide)
}

// update writes all workers at once. Only if the database objects does it start
// again, carefully, to find out to whom.
func (s *Store) update(ctx context.Context, epoch int64, authorities []string, decide ports.Decide) (ports.Commit, error) {
	var commit ports.Commit
	err := s.request(ctx, requestTimeout, func(ctx context.Context) (err error) {
		a := attempt{epoch: epoch, authorities: authorities, decide: decide}
		commit, err = a.run(ctx, s.engine)
		if _, refused := errors.AsType[refusal](err); !refused {
			return err
		}
		if a.protocols, err = s.engine.protocols(ctx); err != nil {
			return err
		}
		a.careful = true
		commit, err = a.run(ctx, s.engine)
		return err
	})
	return commit, err
}

// attempt is an update in one transaction.
type attempt struct {
	epoch       int64
	authorities []string
	decide      ports.Decide

	careful bool
	// protocols are those that the table can hold; known only when careful.
	protocols []domain.Protocol
	refused   map[string]error
}

func (a attempt) run(ctx context.Context, e engine) (ports.Commit, error) {
	tx, state, err := e.begin(ctx, storableOnly(a.authorities))
	if err != nil {
		return ports.Commit{}, err
	}
	defer tx.end(ctx)
	if a.epoch != anyEpoch && a.epoch != state.epoch {
		return ports.Commit{}, ports.ErrNotLeader
	}
	saves := a.plan(state)
	if len(saves) == 0 {
		return ports.Commit{Refused: a.refused}, nil
	}
	unwritten := saves
	if a.careful {
		if err := tx.beCareful(ctx); err != nil {
			return ports.Commit{}, err
		}
		if err := a.isolate(ctx, tx, saves); err != nil {
			return ports.Commit{}, err
		}
		saves, unwritten = slices.DeleteFunc(saves, func(s *save) bool { return a.refused[s.authority] != nil }), nil
	}
	changes, steps := number(saves, state.head)
	if err := tx.commit(ctx, gather(unwritten, steps...)); err != nil {
		return ports.Commit{}, err
	}
	return ports.Commit{Changes: changes, Refused: a.refused}, nil
}

// planShare is how many workers repay a goroutine of their own.
const planShare = 256

// draft is one worker on its way from an outcome to a save.
type draft struct {
	found   *found
	outcome domain.Outcome
	save    *save
	err     error
}

func (a *attempt) plan(state loaded) []*save {
	drafts := make([]draft, 0, len(a.authorities))
	decided := make(map[string]bool, len(a.authorities))
	for _, authority := range a.authorities {
		if decided[authority] {
			continue
		}
		decided[authority] = true
		f := state.workers[authority]
		if f == nil {
			f = nothingUnder(authority)
		}
		drafts = append(drafts, draft{found: f, outcome: a.decide(f.Stored)})
	}

	// Encoding is most of the time in which the log is locked and the database idle.
	var encoding sync.WaitGroup
	for share := range slices.Chunk(drafts[min(planShare, len(drafts)):], planShare) {
		encoding.Go(func() { a.encode(share, state.now) })
	}
	a.encode(drafts[:min(planShare, len(drafts))], state.now)
	encoding.Wait()

	var saves []*save
	for i := range drafts {
		if d := &drafts[i]; d.err != nil {
			a.refuse(d.found.Worker.Authority, d.err)
		} else if d.save != nil {
			saves = append(saves, d.save)
		}
	}
	return saves
}

func (a *attempt) encode(drafts []draft, now time.Time) {
	for i := range drafts {
		d := &drafts[i]
		d.save, d.err = planSave(d.found, d.outcome, now)
		if d.err == nil && d.save != nil && a.careful && d.outcome.WriteRow {
			d.err = checkProtocol(d.outcome.Row.Spec.Protocol, a.protocols)
		}
	}
}

func (a *attempt) refuse(authority string, why error) {
	if a.refused == nil {
		a.refused = map[string]error{}
	}
	a.refused[authority] = why
}

// isolate writes the saves, halving them until each refusal has one worker.
func (a *attempt) isolate(ctx context.Context, tx transaction, saves []*save) error {
	err := tx.try(ctx, gather(saves))
	objection, refused := errors.AsType[refusal](err)
	if !refused {
		return err
	}
	if len(saves) == 1 {
		a.refuse(saves[0].authority, objection.cause)
		return nil
	}
	if err := a.isolate(ctx, tx, saves[:len(saves)/2]); err != nil {
		return err
	}
	return a.isolate(ctx, tx, saves[len(saves)/2:])
}

func checkProtocol(protocol domain.Protocol, supported []domain.Protocol) error {
	if slices.Contains(supported, protocol) {
		return nil
	}
	words := make([]string, len(supported))
	for i, p := range supported {
		words[i] = p.Wire()
	}
	return &domain.FieldError{
		Field:   "protocol",
		Problem: domain.Excerpt(protocol.Wire()) + " is not in this database's proxyprotocol type",
		Fix:     "use one of " + strings.Join(words, ", ") + ", or add it to the type",
	}
}

// number gives the events their places after head, and the steps that append them.
func number(saves []*save, head domain.Cursor) (changes []domain.Change, steps []step) {
	for _, s := range saves {
		worker := new(s.outcome.Worker) // a change outlives the rest of its save
		for _, event := range s.outcome.Events {
			head.Seq++
			event.Cursor, event.At = head, event.At.Truncate(time.Microsecond)
			changes = append(changes, domain.Change{Event: event, Worker: worker})
			steps = append(steps, step{insertEvent, eventValues(&event)})
		}
	}
	if len(changes) > 0 {
		steps = append(steps, step{moveHead, []any{head.Log, head.Seq}})
	}
	return changes, steps
}

// SaveHeartbeats implements [ports.Database].
func (s *Store) SaveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat) error {
	newest := make([]ports.Heartbeat, 0, len(heartbeats))
	places := make(map[domain.InstanceRef]int, len(heartbeats))
	for _, h := range heartbeats {
		if i, repeated := places[h.InstanceRef]; repeated {
			newest[i].Age = min(newest[i].Age, h.Age)
		} else if storable(h.Authority) && storable(h.Backend) && storable(h.InstanceID) {
			places[h.InstanceRef], newest = len(newest), append(newest, h)
		}
	}
	return s.request(ctx, requestTimeout, func(ctx context.Context) error {
		for batch := range slices.Chunk(newest, heartbeatBatch) {
			if err := s.engine.saveHeartbeats(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	})
}
