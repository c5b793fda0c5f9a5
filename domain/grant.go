package domain

import (
	"errors"
	"time"
)

// Failures of access.
var (
	// ErrUnauthenticated means that the token is missing, wrong or expired.
	ErrUnauthenticated = errors.New("a valid token is needed")
	// ErrForbidden means that the token does not allow the request.
	ErrForbidden = errors.New("forbidden")
)

// Role is what a caller may do. Each includes those before it.
type Role int

// The roles.
const (
	// Viewer may query and subscribe.
	Viewer Role = iota + 1
	// Operator may change workers too.
	Operator
)

// Grant is what a token proves. The zero value allows nothing.
type Grant struct {
	Role Role
	// ExpiresAt is zero for a token that does not expire.
	ExpiresAt time.Time
	// Actor names the caller in history: a JWT's subject, or else the kind of token.
	Actor string
}

// MaxActor bounds an actor's name, in characters.
const MaxActor = 255
