package access_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/appproxy-discovery/rollcall/adapters/access"
)

func TestSetKeysRevokesOnlyWhenAKeyLosesItsRights(t *testing.T) {
	for name, c := range map[string]struct {
		next             access.Keys
		refused, revoked bool
	}{
		"a secret is added":     {next: access.Keys{Secrets: []string{"s", "t"}, ReadTokens: []string{"r"}}},
		"the read token goes":   {next: access.Keys{Secrets: []string{"s"}}, revoked: true},
		"the two are swapped":   {next: access.Keys{Secrets: []string{"r"}, ReadTokens: []string{"s"}}, revoked: true},
		"the last secret goes":  {refused: true},
		"the two are made same": {next: access.Keys{Secrets: []string{"r"}, ReadTokens: []string{"r"}}, refused: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard, err := access.New(access.Config{Secret: "s", ReadToken: "r"})
			if err != nil {
				t.Fatal(err)
			}
			var revoked atomic.Bool
			guard.AfterRevocation(func() { revoked.Store(true) })
			err = guard.SetKeys(c.next)
			if synctest.Wait(); (err != nil) != c.refused || revoked.Load() != c.revoked {
				t.Errorf("%s: error %v, revoked %v; want refused %v, revoked %v", name, err, revoked.Load(), c.refused, c.revoked)
			}
			if _, err := guard.Authenticate("stranger"); err == nil {
				t.Errorf("%s: a stranger is let in", name)
			}
		})
	}
}
