// Package operate holds the commands with which people and scripts use a running
// coordinator.
package operate

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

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
	Token      string        `placeholder:"TOKEN" help:"The API secret, the read token or a JWT."`
	TokenFile  string        `placeholder:"FILE" help:"File that holds the token."`
	Output     string        `short:"o" enum:"table,json" default:"table" help:"One of ${enum}."`
	Timeout    time.Duration `default:"60s" help:"How long to wait for each answer."`
	ServerCA   string        `placeholder:"FILE" help:"PEM certificates to trust instead of the system's."`
	ClientCert string        `placeholder:"FILE" help:"PEM certificate to present."`
	ClientKey  string        `placeholder:"FILE" help:"PEM key of --client-cert."`
}

func (c *Connection) Client() (*client.Client, error) {
	token, err := cli.Secret("token", c.Token, c.TokenFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{}
	if config.RootCAs, err = cli.CertPool("server-ca", c.ServerCA); err != nil {
		return nil, err
	}
	if c.ClientCert != "" || c.ClientKey != "" {
		pair, err := tls.LoadX509KeyPair(c.ClientCert, c.ClientKey)
		if err != nil {
			return nil, &domain.FieldError{Field: "client-cert", Problem: err.Error(), Fix: "give a PEM certificate, and its key in --client-key"}
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return client.New(client.Config{URL: c.URL, Token: strings.TrimSpace(token), TLS: config, Timeout: c.Timeout})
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
	case code == client.BadUserInput:
		return &domain.FieldError{Field: "request", Problem: message}
	case code == client.Unauthenticated:
		return fmt.Errorf("%s; pass the API secret or the read token in --token or ROLLCALL_TOKEN", message)
	case code == client.Forbidden:
		return fmt.Errorf("%s; changes need the API secret as --token", message)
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
