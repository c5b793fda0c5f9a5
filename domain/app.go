package domain

import (
	"fmt"
	"time"

	"github.com/google/uuid"
)

// ErrAppsUnknown is the answer to any question about apps in a database of our own.
var ErrAppsUnknown error = &FieldError{"apps", "are unknown, since only Backend.AI's database has them", "run the coordinator with --attach"}

// App is what an operator may know of a [Circuit]. It has no secret and no kernel's
// address. Nil stands for SQL NULL.
type App struct {
	ID        uuid.UUID
	Name      *string
	Kind      TrafficKind
	Port      *int
	Subdomain *string
	UserID    *uuid.UUID
	// EndpointID names the model service of an inference app.
	EndpointID *uuid.UUID
	SessionIDs []string
	CreatedAt  time.Time
	// Stranded means that its worker no longer serves its port or domain.
	Stranded bool
}

// AppCount counts the apps on one worker.
type AppCount struct {
	Open int
	// Stranded are those of them whose port or domain the worker no longer serves.
	Stranded int
}

// Warning returns the warning for stranded apps, if there are any.
func (c AppCount) Warning() (Warning, bool) {
	return Warning{Code: StrandedApps, Message: fmt.Sprintf(
		"Its port range or domain has changed, and %d of its open apps still have the old address. Change it back, or have their users close them; `rollcall apps` marks them.", c.Stranded,
	)}, c.Stranded > 0
}

// FormerDomain tells which apps were opened under another wildcard domain than the present
// one: those made from From to Until. A circuit itself names only its subdomain.
type FormerDomain struct {
	Name        string
	From, Until time.Time
}

func (f FormerDomain) after(before, next Spec, now time.Time) FormerDomain {
	switch {
	case before.WildcardDomain == "" || before.WildcardDomain == next.WildcardDomain:
		return f
	case f.Name == next.WildcardDomain && f.From.IsZero(): // changed back
		return FormerDomain{before.WildcardDomain, f.Until, now}
	}
	return FormerDomain{Name: before.WildcardDomain, Until: now}
}
