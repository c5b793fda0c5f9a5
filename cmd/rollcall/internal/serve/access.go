package serve

import (
	"cmp"
	"log/slog"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
)

func (c *Coordinator) newGuard(files *cli.Files, log *slog.Logger) (*access.Guard, error) {
	var keys access.Keys
	kinds := []struct {
		flag   string
		tokens *[]string
	}{{"api-secret", &keys.Secrets}, {"operator-token", &keys.OperatorTokens}, {"read-token", &keys.ReadTokens}}
	for _, kind := range kinds {
		var err error
		if *kind.tokens, err = files.AtStart().Tokens(kind.flag); err != nil {
			return nil, err
		}
	}
	guard, err := access.New(access.Config{Secret: keys.Secrets[0], AllowedOrigins: c.AllowOrigin, Log: log})
	if err != nil {
		return nil, err
	}
	err = guard.SetKeys(keys)
	// Each is followed by itself, so that a file that is missing holds up no other. One
	// goroutine makes all the calls.
	for _, kind := range kinds {
		get := func(now cli.Flags) ([]string, error) { return now.Tokens(kind.flag) }
		err = cmp.Or(err, cli.Follow(files, kind.flag, get, func(next []string) error {
			last := *kind.tokens
			*kind.tokens = next
			err := guard.SetKeys(keys)
			if err != nil {
				*kind.tokens = last
			}
			return err
		}))
	}
	return guard, err
}
