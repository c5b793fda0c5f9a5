package serve

import (
	"cmp"
	"log/slog"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
)

func (c *Coordinator) newGuard(files *cli.Files, log *slog.Logger) (*access.Guard, error) {
	secret, secretErr := files.AtStart().Secret("api-secret")
	readToken, readErr := files.AtStart().Secret("read-token")
	if err := cmp.Or(secretErr, readErr); err != nil {
		return nil, err
	}
	guard, err := access.New(access.Config{Secret: secret, ReadToken: readToken, AllowedOrigins: c.AllowOrigin, Log: log})
	if err != nil {
		return nil, err
	}
	// Each is followed by itself, so that a file that is missing holds up no other.
	keys := access.Keys{Secrets: []string{secret}, ReadToken: readToken}
	follow := func(flag string, put func(*access.Keys, string)) error {
		return cli.Follow(files, flag, func(now cli.Flags) (string, error) { return now.Secret(flag) }, func(value string) error {
			next := keys
			put(&next, value)
			err := guard.SetKeys(next)
			if err == nil {
				keys = next
			}
			return err
		})
	}
	return guard, cmp.Or(
		follow("api-secret", func(k *access.Keys, value string) { k.Secrets = []string{value} }),
		follow("read-token", func(k *access.Keys, value string) { k.ReadToken = value }))
}
