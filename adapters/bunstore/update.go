package bunstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// anyEpoch fences nothing. A leader's epoch is at least 1.
	anyEpoch = 0
	// partSize is how many workers of a large update are written together.
	partSize = 1000
)

// Update implements [ports.Updater].
func (s *Store) Update(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	return update{Store: s, pool: s.write, epoch: anyEpoch, authorities: authorities, decide: decide}.run(ctx)
}

// UpdateAll implements [ports.WholeUpdater].
func (s *Store) UpdateAll(ctx context.Context, authorities []string, decide ports.Decide) (ports.Commit, error) {
	return update{Store: s, pool: s.write, epoch: anyEpoch, authorities: authorities, decide: decide, whole: true}.run(ctx)
}

// update is one call of Update.
type update struct {
	*Store
	pool        *bun.DB
	epoch       int64
	authorities []string
	decide      ports.Decide
	// whole makes one refusal undo all.
	whole bool

	// isolating is set for the second attempt, and protocols to those that the
	// workers table can hold.
	isolating bool
	protocols []domain.Protocol
	refused   map[string]error
}

// run writes all workers at once. Only if the database objects does it start
// again, to find out to whom.
func (u update) run(ctx context.Context) (ports.Commit, error) {
	return request(ctx, u.Store, requestTimeout, func(ctx context.Context) (ports.Commit, error) {
		commit, err := u.attempt(ctx)
		if _, u.isolating = errors.AsType[refusal](err); !u.isolating {
			return commit, err
		}
		if u.protocols, err = u.engine.protocols(ctx, u.pool); err != nil {
			return commit, err
		}
		return u.attempt(ctx)
	})
}

func (u update) attempt(ctx context.Context) (none ports.Commit, err error) {
	tx, err := u.engine.begin(ctx, u.pool, storableOnly(u.authorities))
	if err != nil {
		return none, err
	}
	defer tx.end(ctx)
	generation := u.engine.generation()
	if u.epoch != anyEpoch && u.epoch != tx.log.Epoch {
		return none, ports.ErrNotLeader
	}
	saves, unwritten, err := u.planAndWrite(ctx, tx)
	if err != nil || len(saves) == 0 {
		return ports.Commit{Refused: u.refused}, err
	}
	var writes statements
	if u.isolating {
		if _, err := tx.ExecContext(ctx, u.beforeIsolating); err != nil {
			return none, tableError(err)
		}
		if err := u.isolate(ctx, tx, saves); err != nil {
			return none, err
		}
		saves = slices.DeleteFunc(saves, func(s *save) bool { return u.refused[s.worker.Authority] != nil })
	} else {
		writes = u.writes(tx, unwritten)
	}
	if u.whole && len(u.refused) > 0 {
		return ports.Commit{Refused: u.refused}, nil
	}
	changes := number(saves, tx.log.span().Head)
	if len(changes) > 0 {
		writes = append(append(writes, u.events(tx).append(changes)...), u.engine.notify(tx, ports.Signal{}))
	}
	if err = tx.commit(ctx, writes); err == nil && len(changes) > 0 {
		u.latest.committed(changes[len(changes)-1].Event, generation)
	}
	return ports.Commit{Changes: changes, Refused: u.refused}, err
}

// planAndWrite decides what becomes of each worker. Of a large update, the database
// writes one part while the next is decided; the last part is left for the commit.
func (u *update) planAndWrite(ctx context.Context, tx *transaction) (saves, unwritten []*save, err error) {
	var writing errgroup.Group
	defer func() { err = cmp.Or(writing.Wait(), err) }()
	found := byName(tx.workers)
	decided := make(map[string]bool, len(u.authorities))
	for _, authority := range u.authorities {
		if decided[authority] {
			continue
		}
		decided[authority] = true
		before := found[authority]
		if before == nil {
			before = &joinedRows{Name: authority}
		}
		s, err := u.plan(before, tx.now)
		if err != nil {
			return nil, nil, err
		}
		if s != nil {
			saves, unwritten = append(saves, s), append(unwritten, s)
		}
		if len(unwritten) == partSize && !u.isolating {
			if err := writing.Wait(); err != nil {
				return nil, nil, err
			}
			part := u.writes(tx, unwritten)
			writing.Go(func() error { return tx.run(ctx, part, "") })
			unwritten = nil
		}
	}
	return saves, unwritten, nil
}

// plan returns nil if the worker is refused, or has nothing to write.
func (u *update) plan(before *joinedRows, now time.Time) (*save, error) {
	stored, err := before.stored(now)
	if err != nil {
		return nil, err
	}
	outcome := u.decide(stored)
	s, refused := newSave(before, stored, outcome, now)
	if refused == nil && u.isolating && outcome.WriteRow {
		refused = checkProtocol(outcome.Row.Spec.Protocol, u.protocols)
	}
	if refused != nil {
		u.refuse(before.Name, refused)
		s = nil
	}
	return s, nil
}

func (u *update) writes(tx *transaction, saves []*save) statements {
	return append(u.workers(tx).save(saves), u.instances(tx).save(saves)...)
}

func (u *update) refuse(authority string, why error) {
	if u.refused == nil {
		u.refused = map[string]error{}
	}
	u.refused[authority] = why
}

// isolate writes the saves, halving them until each refusal has one worker.
func (u *update) isolate(ctx context.Context, tx *transaction, saves []*save) error {
	err := tx.try(ctx, u.writes(tx, saves))
	objection, refused := errors.AsType[refusal](err)
	if !refused {
		return err
	}
	if len(saves) == 1 {
		u.refuse(saves[0].worker.Authority, objection.cause)
		return nil
	}
	if err := u.isolate(ctx, tx, saves[:len(saves)/2]); err != nil {
		return err
	}
	return u.isolate(ctx, tx, saves[len(saves)/2:])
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

// number gives the events their places after head.
func number(saves []*save, head domain.Cursor) []domain.Change {
	changes := make([]domain.Change, 0, len(saves))
	for _, s := range saves {
		for _, event := range s.events {
			head.Seq++
			event.Cursor, event.At = head, event.At.Truncate(time.Microsecond)
			changes = append(changes, domain.Change{Event: event, Worker: s.worker})
		}
	}
	return changes
}
