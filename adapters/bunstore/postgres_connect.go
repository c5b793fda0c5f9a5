package bunstore

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"io/fs"
	"log/slog"
	neturl "net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

const (
	connectTimeout = 10 * time.Second
	// checkServerEvery is how often a new connection shows where the URL leads now.
	// Open connections stay with a former primary for as long as that runs.
	checkServerEvery = 5 * time.Second
	// retireEvery bounds the reconnecting while the database takes only reads.
	retireEvery = 2 * time.Second
)

var errRetired = errors.New("the database server has changed, or takes only reads")

// connector makes connections, and retires those that lead to a former server.
type connector struct {
	log *slog.Logger
	// moved is called once connections lead to another server.
	moved func()

	mu  sync.Mutex // guards the rest
	url string
	// usable is the config of the last time that url and its files could be read, and
	// unusable says that they have failed since.
	usable   *pgx.ConnConfig
	unusable bool
	// newest is the stamp that a connection would get now.
	newest    stamp
	retiredAt time.Time
}

// stamp is kept with each connection.
type stamp struct {
	// server is the start time of the server's process.
	server string
	// generation rises whenever all connections are retired.
	generation int64
}

const stampKey = "rollcall"

func stampOf(conn *pgx.Conn) stamp {
	s, _ := conn.PgConn().CustomData()[stampKey].(stamp)
	return s
}

// parseURL also reads the files that the URL names.
func parseURL(url string) (*pgx.ConnConfig, error) {
	pool, err := pgxpool.ParseConfig(url) // which, unlike pgx, takes and drops pool_* parameters
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, badURL("names a file that cannot be read: "+missing.Err.Error(), "check sslrootcert, sslcert and sslkey")
	}
	if err != nil { // its text may quote the password
		return nil, badURL("is not a valid PostgreSQL URL",
			"use postgres://user:password@host:port/name?sslmode=…, percent-encode special characters in the password, and check that sslcert and sslkey are a pair")
	}
	config := pool.ConnConfig
	keepKeyPair(config, url)
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "rollcall"
	}
	otherHost := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, otherHost) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// Bun inlines arguments, so preparing its statements would not pay.
	config.DefaultQueryExecMode, config.StatementCacheCapacity, config.DescriptionCacheCapacity = pgx.QueryExecModeExec, 0, 0
	return config, nil
}

// keepKeyPair puts the URL's client certificate in config, which then works without its
// files. pgx would read them at each handshake, as it still does for an encrypted key.
func keepKeyPair(config *pgx.ConnConfig, url string) {
	_, query, _ := strings.Cut(url, "?")
	files, _ := neturl.ParseQuery(query) // pgx has accepted it
	pair, err := tls.LoadX509KeyPair(files.Get("sslcert"), files.Get("sslkey"))
	if err != nil {
		return
	}
	for _, host := range append([]*pgconn.FallbackConfig{{TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
		if host.TLSConfig != nil {
			host.TLSConfig.Certificates = []tls.Certificate{pair}
		}
	}
}

func (c *connector) setURL(url string) error {
	config, err := parseURL(url)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.url, c.usable = url, config
	return nil
}

// config is parsed for each connection, so that it has the latest certificates and
// passfile. pgx reads those itself, so a reload.Value cannot follow them.
func (c *connector) config() *pgx.ConnConfig {
	c.mu.Lock()
	url := c.url
	c.mu.Unlock()
	config, err := parseURL(url)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && url == c.url {
		c.usable = config
	} else if err != nil && !c.unusable {
		c.log.Warn("changed files cannot be used, so the last good value stays", "for", "database", "error", err)
	}
	c.unusable = err != nil
	return c.usable.Copy()
}

func (c *connector) openPool(connections int, settings string) *bun.DB {
	db := stdlib.OpenDB(pgx.ConnConfig{},
		stdlib.OptionBeforeConnect(func(_ context.Context, config *pgx.ConnConfig) error {
			*config = *c.config()
			return nil
		}),
		stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error { return c.setUp(ctx, conn, settings) }),
		stdlib.OptionResetSession(func(_ context.Context, conn *pgx.Conn) error {
			if stampOf(conn) != c.current() {
				return driver.ErrBadConn
			}
			return nil
		}))
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxIdleTime(5 * time.Minute)
	return bun.NewDB(db, pgdialect.New())
}

// connect makes a connection outside the pools.
func (c *connector) connect(ctx context.Context, settings string) (*pgx.Conn, error) {
	config := c.config()
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return conn, c.setUp(ctx, conn, settings)
}

// setUp closes the connection if it fails.
func (c *connector) setUp(ctx context.Context, conn *pgx.Conn, settings string) error {
	if _, ok := ctx.Deadline(); !ok { // a pool may connect in the background, with no deadline
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, connectTimeout)
		defer cancel()
	}
	// A prepared statement would return a port range in binary, which portArray cannot read.
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "_int4", OID: pgtype.Int4ArrayOID, Codec: pgtype.TextCodec{}})
	results, err := conn.PgConn().Exec(ctx, "SELECT extract(epoch FROM pg_postmaster_start_time());"+settings).ReadAll()
	if err != nil {
		_ = conn.Close(ctx) // the socket is closed whatever the error
		return err
	}
	stamp, moved := c.reached(string(results[0].Rows[0][0]))
	if conn.PgConn().CustomData()[stampKey] = stamp; moved {
		c.log.InfoContext(ctx, "the database server has changed or restarted; replacing all connections")
		c.moved()
	}
	return nil
}

// reached notes the server of a new connection, and returns its stamp.
func (c *connector) reached(server string) (_ stamp, moved bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if moved = c.newest.server != server && c.newest.server != ""; moved {
		c.newest.generation++
	}
	c.newest.server = server
	return c.newest, moved
}

func (c *connector) current() stamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newest
}

func (c *connector) generation() int64 { return c.current().generation }

// retire has every connection replaced after its present use. A read-only session stays
// so, whatever has been mended since it began.
func (c *connector) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.retiredAt) > retireEvery {
		c.newest.generation++
		c.retiredAt = time.Now()
	}
}

// keepCheckingServer ignores failures: without a new connection, the open ones are the best there is.
func (c *connector) keepCheckingServer(ctx context.Context) {
	for due := time.Tick(checkServerEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-due:
		}
		if conn, err := c.connect(ctx, ""); err == nil {
			_ = conn.Close(ctx)
		}
	}
}
