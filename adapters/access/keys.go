package access

import (
	"context"
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Keys are what tokens are checked against.
type Keys struct {
	// Secrets each give full access.
	Secrets []string
	// ReadToken allows queries and subscriptions. It needs a secret.
	ReadToken string
}

func (k Keys) parse() (keys []key, _ error) {
	for _, secret := range k.Secrets {
		if err := checkKey("api-secret", secret); err != nil {
			return nil, err
		}
		if secret != "" {
			keys = append(keys, newKey(secret, domain.Operator))
		}
	}
	switch err := checkKey("read-token", k.ReadToken); {
	case err != nil || k.ReadToken == "":
		return keys, err
	case len(keys) == 0:
		return nil, &domain.FieldError{Field: "read-token", Problem: "restricts nobody without a secret", Fix: "set api-secret too"}
	case slices.Contains(k.Secrets, k.ReadToken):
		return nil, &domain.FieldError{Field: "read-token", Problem: "equals the secret, so it gives full access", Fix: "choose another"}
	}
	return append(keys, newKey(k.ReadToken, domain.Viewer)), nil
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
		return !slices.ContainsFunc(keys, func(kept key) bool { return kept.digest == k.digest && kept.role == k.role })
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
