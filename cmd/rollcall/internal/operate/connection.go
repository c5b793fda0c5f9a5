// Package operate holds the commands with which people and scripts use a running
// coordinator.
package operate

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

// DefaultURL is where a coordinator listens by default.
const DefaultURL = "http://127.0.0.1:10200"

// Connection is the flags that every client has.
type Connection struct {
	URL        string        `default:"http://127.0.0.1:10200" help:"The coordinator."`
	Token      string        `placeholder:"TOKEN" help:"An operator token, a read token, the API secret or a JWT."`
	TokenFile  string        `placeholder:"FILE" help:"File that holds the token."`
	Output     string        `short:"o" enum:"table,json" default:"table" help:"One of ${enum}."`
	Timeout    time.Duration `default:"60s" help:"How long to wait for each answer."`
	ServerCA   string        `placeholder:"FILE" help:"PEM certificates to trust instead of the system's."`
	ClientCert string        `placeholder:"FILE" help:"PEM certificate to present."`
	ClientKey  string        `placeholder:"FILE" help:"PEM key of --client-cert."`
}

func (c *Connection) Client() (*client.Client, error) { return c.client(nil) }

func (c *Connection) client(latestToken func() string) (*client.Client, error) {
	tokens, err := cli.Tokens(reload.ReadFile, "token", c.Token, c.TokenFile)
	if err != nil {
		return nil, err
	}
	return client.New(client.Config{URL: c.URL, Token: strings.TrimSpace(tokens[0]), LatestToken: latestToken, TLS: c.readTLS, Timeout: c.Timeout})
}

// lastingClient is a client whose token follows its file.
func (c *Connection) lastingClient(files *cli.Files) (*client.Client, error) {
	if !files.AtStart().FromFile("token") {
		return c.Client()
	}
	readToken := func(now cli.Flags) (string, error) { return now.Token("token") }
	first, err := readToken(files.AtStart())
	if err != nil {
		return nil, err
	}
	var token atomic.Pointer[string]
	token.Store(&first)
	if err := cli.Follow(files, "token", readToken, func(next string) error { token.Store(&next); return nil }); err != nil {
		return nil, err
	}
	return c.client(func() string { return strings.TrimSpace(*token.Load()) })
}

func (c *Connection) readTLS(read reload.Read, config *tls.Config) (err error) {
	if config.RootCAs, err = cli.AsText(read).Authorities(c.ServerCA); err != nil {
		return &domain.FieldError{Field: "server-ca", Problem: err.Error(), Fix: "name a readable PEM file"}
	}
	if c.ClientCert != "" || c.ClientKey != "" {
		pair, err := read.KeyPair(c.ClientCert, c.ClientKey)
		if err != nil {
			return &domain.FieldError{Field: "client-cert", Problem: err.Error(), Fix: "name a certificate's PEM file, and its key's in --client-key"}
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// JSON reports whether the output is for a script.
func (c *Connection) JSON() bool { return c.Output == "json" }

// show asks the coordinator, and prints the answer as JSON or through draw.
func show[T any](c *Connection, out io.Writer, ask func(*client.Client) (T, error), draw func(terminal.Table, T)) error {
	api, err := c.Client()
	if err != nil {
		return err
	}
	answer, err := ask(api)
	if err != nil {
		return Advise(err)
	}
	if c.JSON() {
		return terminal.JSON(out, answer)
	}
	table := terminal.NewTable(out)
	draw(table, answer)
	return table.Flush()
}

// Advise adds, to a client's error, what to do on the command line.
func Advise(err error) error {
	message := terminal.Safe(err.Error())
	switch code := client.Code(err); {
	case client.TooOld(err):
		return errors.New("the coordinator is of an earlier release, which cannot do this; upgrade it")
	case code == client.BadUserInput:
		return &domain.FieldError{Field: "request", Problem: message}
	case code == client.Unauthenticated:
		return fmt.Errorf("%s; pass one of the coordinator's tokens in --token or ROLLCALL_TOKEN", message)
	case code == client.Forbidden:
		return fmt.Errorf("%s; changes need an operator token or the API secret as --token", message)
	case code == client.NotFound:
		return fmt.Errorf("%s; `rollcall workers` lists the authorities", message)
	case code == client.CursorExpired:
		return errors.New("the cursor has expired, so events would be missed; read `rollcall workers` again, and watch without --after")
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s; start it, or set --url", message)
	case errors.Is(err, client.ErrNotRollcall):
		return fmt.Errorf("%s; set --url or ROLLCALL_URL", message)
	default:
		return errors.New(message)
	}
}

// enums spells words as the schema does.
func enums(words []cli.Word) (values []string) {
	for _, w := range words {
		switch w {
		case "h2":
			w = "http2"
		case "wildcard":
			w = "wildcard_domain"
		}
		values = append(values, strings.ToUpper(string(w)))
	}
	return values
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}

func lower(words ...string) string { return strings.ToLower(strings.Join(words, ",")) }

func ago(at *time.Time, now time.Time) string {
	if at == nil {
		return "never"
	}
	return terminal.Span(now.Sub(*at)) + " ago"
}
