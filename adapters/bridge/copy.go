package bridge

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

const restartAdvice = "the worker started from a copy of its circuits that has proved wrong, " +
	"so it could send a user to someone else's port: it is withdrawn, and needs a restart"

type circuitList struct {
	Circuits []circuit `json:"circuits"`
}

type circuitCopy struct {
	// TakenAt is when the request was sent, so the copy is at least that new.
	TakenAt  time.Time `json:"taken_at"`
	Circuits []circuit `json:"circuits"`
}

// circuit is passed on as a coordinator wrote it. Only what decides who reaches
// what is read, since rollcall and Backend.AI spell the rest differently.
type circuit struct {
	circuitFields
	raw json.RawMessage
}

type circuitFields struct {
	entrance
	ID        uuid.UUID `json:"id"`
	Routes    []route   `json:"route_info"`
	UpdatedAt time.Time `json:"updated_at"`
	CreatedAt time.Time `json:"created_at"`
}

type entrance struct {
	Port             int    `json:"port"`
	Subdomain        string `json:"subdomain"`
	UserID           string `json:"user_id"`
	OpenToPublic     bool   `json:"open_to_public"`
	AllowedClientIPs string `json:"allowed_client_ips"`
}

type route struct {
	Host string `json:"kernel_host"`
	Port int    `json:"kernel_port"`
}

func (c circuit) MarshalJSON() ([]byte, error) { return c.raw, nil }

func (c *circuit) UnmarshalJSON(data []byte) error {
	c.raw = slices.Clone(data)
	return json.Unmarshal(data, &c.circuitFields)
}

// doubt is what it takes to judge a copy that the worker was given.
type doubt struct {
	Lent   []circuit `json:"lent"`
	LentAt time.Time `json:"lent_at"`
	// Told are the circuits of which the worker has had an event since.
	Told []uuid.UUID `json:"told"`
	// SuspectedAt is when a coordinator first contradicted the copy.
	SuspectedAt time.Time `json:"suspected_at"`
}

// eventDelay is how far an event may trail the change that it tells of.
const eventDelay = time.Second

func (b *Bridge) overheard(authority string, circuitID uuid.UUID) {
	if current := b.snapshot(); current.Doubt == nil || current.authority() != authority {
		return
	}
	b.update(func(s *state) {
		if s.Doubt != nil && !slices.Contains(s.Doubt.Told, circuitID) {
			next := *s.Doubt
			next.Told = append(slices.Clone(next.Told), circuitID)
			s.Doubt = &next
		}
	})
}

// settleDoubt withdraws a worker that was misled, and returns the circuits that prove it.
func (s *state) settleDoubt(truth *circuitCopy) (wrong []string) {
	if s.Doubt == nil || truth.TakenAt.Before(s.Doubt.LentAt) {
		return nil
	}
	next := *s.Doubt
	switch wrong = next.contradictions(truth.Circuits, s.StartedAt); {
	case len(wrong) == 0:
		s.Doubt = nil
	case next.SuspectedAt.IsZero():
		next.SuspectedAt = truth.TakenAt
		s.Doubt = &next
	case truth.TakenAt.Sub(next.SuspectedAt) >= eventDelay:
		s.Doubt, s.Misled = nil, true
		s.withdraw(domain.Unhealthy)
		return wrong
	}
	return nil
}

// contradictions lists the circuits that the worker has wrong. It follows events
// from before its PUT, but the copy overwrites what they said of the copy's own
// circuits. A removal leaves no time behind, so only its event excuses it.
func (d doubt) contradictions(truth []circuit, startedAt time.Time) (wrong []string) {
	unmatched := make(map[uuid.UUID]circuit, len(d.Lent))
	for _, c := range d.Lent {
		unmatched[c.ID] = c
	}
	blame := func(id uuid.UUID) {
		if !slices.Contains(d.Told, id) {
			wrong = append(wrong, id.String())
		}
	}
	for _, c := range truth {
		lent, known := unmatched[c.ID]
		delete(unmatched, c.ID)
		missed := !known && !c.CreatedAt.After(startedAt)
		outdated := known && !c.UpdatedAt.After(d.LentAt) && (lent.entrance != c.entrance || !slices.Equal(lent.Routes, c.Routes))
		if missed || outdated {
			blame(c.ID)
		}
	}
	for id := range unmatched {
		blame(id)
	}
	slices.Sort(wrong)
	return wrong
}
