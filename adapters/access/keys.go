package access

import (
	"context"
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Keys are what tokens are checked against. With several of a kind, one can be replaced
// while its holders still use the other.
type Keys struct {
	// Secrets, OperatorTokens and ReadTokens are as in [Config].
	Secrets, OperatorTokens, ReadTokens []string
}

// The kinds of key, by the names under which their bearers' changes are recorded.
const (
	secretKind   = "api-secret"
	operatorKind = "operator-token"
	readKind     = "read-token"
)

func (k Keys) parse() (keys []key, _ error) {
	for _, group := range []struct {
		kind  string
		role  domain.Role
		texts []string
	}{{secretKind, domain.Operator, k.Secrets}, {operatorKind, domain.Operator, k.OperatorTokens}, {readKind, domain.Viewer, k.ReadTokens}} {
		for _, text := range group.texts {
			next := newKey(text, group.kind, group.role)
			same := slices.IndexFunc(keys, func(known key) bool { return known.digest == next.digest && known.kind != next.kind })
			switch err := checkKey(group.kind, text); {
			case err != nil:
				return nil, err
			case text == "":
			case len(keys) == 0 && group.kind != secretKind:
				return nil, &domain.FieldError{Field: group.kind, Problem: "restricts nobody without a secret", Fix: "set api-secret too"}
			case same >= 0:
				return nil, &domain.FieldError{Field: group.kind, Problem: "equals the " + keys[same].kind + ", so it has those rights", Fix: "choose another"}
			default:
				keys = append(keys, next)
			}
		}
	}
	return keys, nil
}

// keyring is the keys in force. It is replaced, never changed.
type keyring struct {
	// keys is empty when there is no secret.
	keys []key
	// revoked ends when one of the keys is withdrawn.
	revoked context.Context
	revoke  context.CancelFunc
}

func newKeyring(keys []key) *keyring {
	revoked, revoke := context.WithCancel(context.Background())
	return &keyring{keys, revoked, revoke}
}

// SetKeys replaces the keys for later requests. It neither gives a guard its first secret
// nor takes away its last, since the listener and the origins were checked against that.
// After an error, which is a [*domain.FieldError], the old keys stay.
func (g *Guard) SetKeys(next Keys) error {
	keys, err := next.parse()
	if err != nil {
		return err
	}
	g.setting.Lock()
	defer g.setting.Unlock()
	old := g.keyring.Load()
	if (len(keys) == 0) != (len(old.keys) == 0) {
		return &domain.FieldError{Field: "api-secret", Problem: "can be replaced while we run, but not added or removed", Fix: "restart for that"}
	}
	withdrawn := func(k key) bool {
		return !slices.ContainsFunc(keys, func(kept key) bool { return kept.digest == k.digest && kept.kind == k.kind })
	}
	if slices.ContainsFunc(old.keys, withdrawn) {
		g.keyring.Store(newKeyring(keys))
		old.revoke()
	} else {
		g.keyring.Store(&keyring{keys, old.revoked, old.revoke})
	}
	return nil
}

// AfterRevocation calls f, as [context.AfterFunc] does, once any key that is in force now
// is withdrawn. A stream uses it to end, since its token was checked only at its start.
func (g *Guard) AfterRevocation(f func()) (stop func() bool) {
	return context.AfterFunc(g.keyring.Load().revoked, f)
}
