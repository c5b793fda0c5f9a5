package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/domain"
)

// tokenCommand takes its key only as a flag: from a shared file it could sign with the API secret unawares.
type tokenCommand struct {
	Subject string        `required:"" placeholder:"NAME" help:"Who it is for. History records their changes under this name."`
	For     time.Duration `argonly:"" default:"12h" help:"How long it lasts."`

	OperatorToken     string `argonly:"" placeholder:"SECRET" group:"The key, exactly one" help:"It may query and make changes."`
	OperatorTokenFile string `argonly:"" placeholder:"FILE" group:"The key, exactly one" help:"File whose first token is the key."`
	ReadToken         string `argonly:"" placeholder:"SECRET" group:"The key, exactly one" help:"It may only query."`
	ReadTokenFile     string `argonly:"" placeholder:"FILE" group:"The key, exactly one" help:"File whose first token is the key."`
	APISecret         string `argonly:"" placeholder:"SECRET" group:"The key, exactly one" help:"It may do everything, in Backend.AI's coordinator too."`
	APISecretFile     string `argonly:"" placeholder:"FILE" group:"The key, exactly one" help:"File whose first token is the key."`
}

func (c *tokenCommand) Run(out io.Writer) error {
	type source struct{ flag, value, path string }
	given := slices.DeleteFunc([]source{
		{"operator-token", c.OperatorToken, c.OperatorTokenFile},
		{"read-token", c.ReadToken, c.ReadTokenFile},
		{"api-secret", c.APISecret, c.APISecretFile},
	}, func(s source) bool { return s.value == "" && s.path == "" })
	switch {
	case len(given) != 1:
		return &domain.FieldError{
			Field: "the key", Problem: fmt.Sprintf("the command line gives %d", len(given)),
			Fix: "give exactly one of --operator-token, --read-token and --api-secret, or of their -file forms",
		}
	case strings.TrimSpace(c.Subject) == "":
		return &domain.FieldError{Field: "subject", Problem: "is empty", Fix: "name who the token is for"}
	case c.For < time.Second:
		return &domain.FieldError{Field: "for", Problem: "is too short", Fix: "use a second or more"}
	}
	keys, err := cli.Tokens(reload.ReadFile, given[0].flag, given[0].value, given[0].path)
	if err != nil {
		return err
	}
	if strings.HasPrefix(keys[0], "eyJ") && strings.Count(keys[0], ".") == 2 {
		return &domain.FieldError{Field: given[0].flag, Problem: "is a JWT, which signs nothing", Fix: "give a token that the coordinator itself was given"}
	}
	token, err := access.MintToken(keys[0], strings.TrimSpace(c.Subject), c.For)
	if err == nil {
		_, err = fmt.Fprintln(out, token)
	}
	return err
}
