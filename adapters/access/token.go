package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/golang-jwt/jwt/v5"

	"github.com/appproxy-discovery/rollcall/domain"
)

// key is a secret, an operator token or a read token.
type key struct {
	text []byte
	// digest is what tokens are compared with, so that timing tells nothing of the length.
	digest [sha256.Size]byte
	kind   string
	role   domain.Role
}

func newKey(text, kind string, role domain.Role) key {
	return key{text: []byte(text), digest: sha256.Sum256([]byte(text)), kind: kind, role: role}
}

func checkKey(field, text string) error {
	if text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return &domain.FieldError{Field: field, Problem: "has a control character, or a space at one end, which no HTTP header can carry", Fix: "remove it"}
	}
	return nil
}

// Authenticate returns what token proves. Its error wraps [domain.ErrUnauthenticated].
func (g *Guard) Authenticate(token string) (domain.Grant, error) {
	proof, err := g.prove(token)
	return proof.Grant, err
}

// proof is a grant, and the kind of key behind it.
type proof struct {
	domain.Grant
	kind string
}

func (g *Guard) prove(token string) (none proof, _ error) {
	if g.open() {
		return proof{domain.Grant{Role: domain.Operator, Actor: "localhost"}, secretKind}, nil
	}
	if token == "" {
		return none, unauthenticated("send it as `Authorization: Bearer TOKEN`")
	}
	keys, digest := g.keyring.Load().keys, sha256.Sum256([]byte(token))
	for _, key := range keys {
		if subtle.ConstantTimeCompare(digest[:], key.digest[:]) == 1 {
			return proof{domain.Grant{Role: key.role, Actor: key.kind}, key.kind}, nil
		}
	}
	for _, key := range keys {
		// The library checks the signature before the times.
		switch grant, err := key.verify(token); {
		case err == nil:
			return proof{grant, key.kind}, nil
		case errors.Is(err, jwt.ErrTokenExpired):
			return none, unauthenticated("this one has expired")
		case errors.Is(err, errExpiryInMilliseconds):
			return none, unauthenticated(err.Error())
		case errors.Is(err, jwt.ErrTokenNotValidYet):
			return none, unauthenticated("this one is not valid yet")
		}
	}
	return none, errUnknownToken
}

var errUnknownToken = unauthenticated("this one is not the secret, an operator token, a read token or an HS256 JWT signed with one of them")

// errExpiryInMilliseconds keeps Date.now() in exp from minting a token that lasts for ever.
var errExpiryInMilliseconds = errors.New("this one's exp is after the year 9999; give it in seconds, not milliseconds")

func (k key) verify(token string) (domain.Grant, error) {
	// Claims other than the times are the host's own, and may have any type.
	var claims struct {
		jwt.RegisteredClaims
		Subject any `json:"sub"`
		ID      any `json:"jti"`
	}
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return k.text, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithJSONNumber())
	if err != nil {
		return domain.Grant{}, err
	}
	grant := domain.Grant{Role: k.role, Actor: k.kind}
	if subject := fmt.Sprint(claims.Subject); claims.Subject != nil && subject != "" {
		grant.Actor = domain.Storable(subject, domain.MaxActor)
	}
	if claims.ExpiresAt != nil {
		grant.ExpiresAt = claims.ExpiresAt.Time
	}
	if grant.ExpiresAt.UTC().Year() > 9999 {
		return domain.Grant{}, errExpiryInMilliseconds
	}
	return grant, nil
}

func unauthenticated(why string) error {
	return fmt.Errorf("%w: %s", domain.ErrUnauthenticated, why)
}

// MintViewerToken returns a JWT with the rights of readToken that expires after
// lifetime, for a host application to hand to a browser. Never pass the secret:
// a JWT signed with it has full access.
func MintViewerToken(readToken string, lifetime time.Duration) (string, error) {
	if readToken == "" {
		return "", &domain.FieldError{Field: "read-token", Problem: "is missing", Fix: "pass the coordinator's read token"}
	}
	return MintToken(readToken, "", lifetime)
}

// MintToken returns a JWT with the rights of key that expires after lifetime. Its
// bearer's changes are recorded under subject, unless that is empty.
func MintToken(key, subject string, lifetime time.Duration) (string, error) {
	if key == "" {
		return "", &domain.FieldError{Field: "key", Problem: "is missing", Fix: "pass one of the coordinator's tokens"}
	}
	if lifetime < time.Second {
		return "", &domain.FieldError{Field: "lifetime", Problem: lifetime.String() + " is too short", Fix: "use a second or more"}
	}
	if err := domain.CheckText("subject", subject, domain.MaxActor); err != nil {
		return "", err
	}
	claims := jwt.RegisteredClaims{Subject: subject, ExpiresAt: jwt.NewNumericDate(time.Now().Add(lifetime))}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(key))
}
