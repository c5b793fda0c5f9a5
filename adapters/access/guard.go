// Package access decides who may call a coordinator, and from where.
//
// A token is the secret, an operator token, a read token, or an HS256 JWT, which
// has the rights of whichever of them signed it. Without a secret every caller is an
// operator, so only requests from this machine, addressed to a loopback name,
// are served. Browsers are served on the coordinator's own origin and on those
// that are allowed. A [Guard] is safe for concurrent use.
package access

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Config says who has access. The zero value gives full access to this machine alone.
type Config struct {
	// Secret gives full access.
	Secret string
	// OperatorToken allows queries and changes, but not the routes of Backend.AI's
	// workers and coordinator. It needs a Secret.
	OperatorToken string
	// ReadToken allows queries and subscriptions. It needs a Secret.
	ReadToken string
	// AllowedOrigins are the pages, such as https://admin.example.com, that may
	// embed or call us. "*" allows every page, and needs a Secret.
	AllowedOrigins []string
	// Log is told of refused origins, since a browser hides the answer from the page. It defaults to [slog.Default].
	Log *slog.Logger
}

// Guard enforces a [Config].
type Guard struct {
	keyring atomic.Pointer[keyring]
	// setting orders the calls of SetKeys.
	setting sync.Mutex
	origins []string
	log     *slog.Logger
	// refusals limits the log, which any caller can fill.
	refusals *rate.Sometimes
}

// New returns a [*domain.FieldError] for a config that is unsafe or cannot work.
func New(config Config) (*Guard, error) {
	keys, err := Keys{Secrets: []string{config.Secret}, OperatorTokens: []string{config.OperatorToken}, ReadTokens: []string{config.ReadToken}}.parse()
	if err != nil {
		return nil, err
	}
	guard := &Guard{log: cmp.Or(config.Log, slog.Default()), refusals: &rate.Sometimes{First: 3, Interval: 10 * time.Second}}
	guard.keyring.Store(newKeyring(keys))
	for _, text := range config.AllowedOrigins {
		if text == anyOrigin && guard.open() {
			return nil, &domain.FieldError{Field: "allow-origin", Problem: `"*" gives every web page full access without a secret`, Fix: "name the origins, or set api-secret"}
		}
		origin, err := parseOrigin(text)
		if err != nil {
			return nil, err
		}
		guard.origins = append(guard.origins, origin)
	}
	return guard, nil
}

func (g *Guard) open() bool { return len(g.keyring.Load().keys) == 0 }

// AuthenticateRequest checks where the request comes from, then its token. Both
// headers are tried, since Backend.AI's gateway fills one with its user's JWT. Its
// error wraps [domain.ErrForbidden] or [domain.ErrUnauthenticated].
func (g *Guard) AuthenticateRequest(r *http.Request) (domain.Grant, error) {
	proof, err := g.proveRequest(r)
	return proof.Grant, err
}

func (g *Guard) proveRequest(r *http.Request) (proof, error) {
	if err := g.admit(r); err != nil {
		return proof{}, err
	}
	first, err := g.prove(Token(r.Header))
	if other := withoutScheme(r.Header.Get("Authorization")); err != nil && other != "" {
		if second, otherErr := g.prove(other); otherErr == nil || errors.Is(err, errUnknownToken) {
			return second, otherErr
		}
	}
	return first, err
}

// Authorize is [Guard.AuthenticateRequest] for a request that needs role.
func (g *Guard) Authorize(r *http.Request, role domain.Role) error {
	grant, err := g.AuthenticateRequest(r)
	if err == nil && grant.Role < role {
		return fmt.Errorf("%w: this token may only read; use an operator's", domain.ErrForbidden)
	}
	return err
}

// AuthorizeSecret admits only the secret, and JWTs signed with it.
func (g *Guard) AuthorizeSecret(r *http.Request) error {
	proof, err := g.proveRequest(r)
	if err == nil && proof.kind != secretKind {
		return fmt.Errorf("%w: this route is for Backend.AI's own services; use the secret", domain.ErrForbidden)
	}
	return err
}

// Require answers 401 or 403 to the requests that [Guard.Authorize] refuses.
func (g *Guard) Require(role domain.Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.Authorize(r, role); err != nil {
			refuse(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Token returns the token in X-BackendAI-Token or, failing that, in
// Authorization, without a leading "Bearer" or "BackendAI".
func Token(header http.Header) string {
	return withoutScheme(cmp.Or(header.Get("X-BackendAI-Token"), header.Get("Authorization")))
}

func withoutScheme(value string) string {
	value = strings.TrimSpace(value)
	scheme, token, found := strings.Cut(value, " ")
	if found && (strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "BackendAI")) {
		return strings.TrimSpace(token)
	}
	return value
}

// refuse answers in GraphQL's shape, since it also stands in front of /graphql.
func refuse(w http.ResponseWriter, err error) {
	status, code := http.StatusForbidden, "FORBIDDEN"
	if errors.Is(err, domain.ErrUnauthenticated) {
		status, code = http.StatusUnauthorized, "UNAUTHENTICATED"
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{ // only a client that has gone can fail this
		"errors": []any{map[string]any{"message": err.Error(), "extensions": map[string]string{"code": code}}},
	})
}
