package porttest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Database is a new, empty database under test.
type Database struct {
	// Store and Peer are two coordinators' stores, not yet prepared. They are the
	// same value if the database serves only one.
	Store, Peer ports.Database
	Outsider    Outsider
}

// Outsider writes the workers table as Backend.AI or an operator would.
type Outsider interface {
	// InsertRow adds an ALIVE row with one node, of a wildcard HTTP worker.
	InsertRow(id uuid.UUID, authority string)
	DeleteRow(authority string)
	SetStatus(authority string, status domain.Status)
	SetOccupiedSlots(authority string, slots int)
	AddFilter(authority string, filter domain.AppFilter)
}

// TestStore checks the promises of [ports.Database] and [ports.Leadership], each on
// a database of its own. What takes a real server to show, such as refused rows
// and frozen leaders, is left to the adapter's tests.
func TestStore(t *testing.T, newDatabase func(*testing.T) Database) {
	t.Run("everything is unavailable until prepared", func(t *testing.T) {
		t.Parallel()
		unavailableUntilPrepared(t, newDatabase(t).Store)
	})
	for _, cases := range []map[string]func(*storeCase){updateCases, queryCases, leadershipCases, detectionCases, operationCases} {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c := &storeCase{T: t, Database: newDatabase(t), now: time.Now().UTC().Truncate(time.Microsecond)}
				c.ok(c.Store.Prepare(t.Context()))
				c.ok(c.Peer.Prepare(t.Context()))
				run(c)
			})
		}
	}
}

func unavailableUntilPrepared(t *testing.T, s ports.Database) {
	ctx := t.Context()
	second := func(_ any, err error) error { return err }
	for method, err := range map[string]error{
		"Workers":        second(s.Workers(ctx, domain.WorkerQuery{})),
		"Events":         second(s.Events(ctx, domain.EventQuery{})),
		"LatestEvents":   second(s.LatestEvents(ctx, domain.EventFilter{}, 1)),
		"Overlaps":       second(s.Overlaps(ctx, nil, 1)),
		"Census":         second(s.Census(ctx)),
		"Update":         second(s.Update(ctx, nil, nil)),
		"Board":          second(s.Board(ctx)),
		"Report":         second(s.Report(ctx)),
		"RequestRefresh": second(s.RequestRefresh(ctx, false)),
		"Lead":           second(s.Lead(ctx)),
		"Listen":         s.Listen(ctx, func(ports.Signal) {}),
		"SaveHeartbeats": s.SaveHeartbeats(ctx, nil),
	} {
		if !errors.Is(err, domain.ErrUnavailable) {
			t.Errorf("%s: got %v, want ErrUnavailable", method, err)
		}
	}
}

// storePatience only has to end a case that is failing anyway.
const storePatience = 90 * time.Second

// storeCase drives a store with the real rules of reconciliation.
type storeCase struct {
	*testing.T
	Database
	// now is the time that the next decision is given.
	now time.Time
}

func (c *storeCase) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *storeCase) equal(what string, got, want any, options ...cmp.Option) {
	c.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		c.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// sameSet is equal for lists that promise no order.
func (c *storeCase) sameSet(what string, got, want any) {
	c.Helper()
	c.equal(what, got, want, cmpopts.SortSlices(func(a, b any) bool { return fmt.Sprint(a) < fmt.Sprint(b) }))
}

func (c *storeCase) decide(intents map[string]domain.Intent) ports.Decide {
	setting := domain.Setting{Now: c.now, NewID: uuid.New}
	return func(stored domain.Stored) domain.Outcome {
		return domain.Reconcile(stored, intents[stored.Worker.Authority], setting)
	}
}

func (c *storeCase) update(authorities []string, decide ports.Decide) ports.Commit {
	c.Helper()
	commit, err := c.Store.Update(c.Context(), authorities, decide)
	c.ok(err)
	if len(commit.Refused) > 0 {
		c.Fatalf("refused: %v", commit.Refused)
	}
	return commit
}

// apply commits one intent, and returns the outcome's worker.
func (c *storeCase) apply(authority string, intent domain.Intent) domain.Worker {
	c.Helper()
	var outcome domain.Outcome
	decide := c.decide(map[string]domain.Intent{authority: intent})
	c.update([]string{authority}, func(stored domain.Stored) domain.Outcome {
		outcome = decide(stored)
		return outcome
	})
	return outcome.Worker
}

// join commits the instances of one worker.
func (c *storeCase) join(instances ...domain.Instance) domain.Worker {
	c.Helper()
	return c.apply(instances[0].Authority, seenIntent(instances...))
}

func (c *storeCase) leave(instance domain.Instance) domain.Worker {
	c.Helper()
	ending := domain.Ending{Backend: instance.Backend, InstanceID: instance.InstanceID, Reason: domain.Missing}
	return c.apply(instance.Authority, domain.Intent{Evidence: domain.Evidence{Ended: []domain.Ending{ending}}})
}

func (c *storeCase) stored(authority string) domain.Stored {
	c.Helper()
	var found domain.Stored
	c.update([]string{authority}, func(stored domain.Stored) domain.Outcome {
		found = stored
		return domain.Outcome{}
	})
	return found
}

func (c *storeCase) workers(query domain.WorkerQuery) domain.WorkerPage {
	c.Helper()
	page, err := c.Peer.Workers(c.Context(), query)
	c.ok(err)
	return page
}

func (c *storeCase) fleet() []domain.Worker {
	c.Helper()
	return c.workers(domain.WorkerQuery{Limit: domain.MaxPageSize}).Workers
}

func (c *storeCase) events(query domain.EventQuery) domain.EventPage {
	c.Helper()
	page, err := c.Peer.Events(c.Context(), query)
	c.ok(err)
	return page
}

func (c *storeCase) log() []domain.Event {
	c.Helper()
	return c.events(domain.EventQuery{Limit: domain.MaxPageSize}).Events
}

func (c *storeCase) board() ports.Board {
	c.Helper()
	board, err := c.Peer.Board(c.Context())
	c.ok(err)
	return board
}

// lead waits for the leadership, which a database may take a moment to free.
func (c *storeCase) lead(store ports.Database) ports.Leadership {
	c.Helper()
	for deadline := time.Now().Add(storePatience); ; time.Sleep(10 * time.Millisecond) {
		ctx, cancel := context.WithCancel(c.Context())
		leadership, err := store.Lead(ctx)
		cancel() // it bounds only the attempt
		if !errors.Is(err, ports.ErrNotLeader) || time.Now().After(deadline) {
			c.ok(err)
			c.Cleanup(leadership.Resign)
			return leadership
		}
	}
}

func seenIntent(instances ...domain.Instance) domain.Intent {
	return domain.Intent{Evidence: domain.Evidence{Seen: instances}}
}

// portInstance is an ordinary port-mode instance from the given source.
func portInstance(authority string, source domain.Source) domain.Instance {
	backend := map[domain.Source]string{domain.SourceRedis: "redis://a", domain.SourceEtcd: "etcd://b", domain.SourceDirect: domain.DirectBackend}
	return domain.Instance{Source: source, Backend: backend[source], Record: domain.Record{
		InstanceID: "i-1", Authority: authority,
		Spec: domain.Spec{
			Hostname: "proxy.example.org", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
			PortRange: domain.PortRange{Start: 10205, End: 10207}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
		},
	}}
}
