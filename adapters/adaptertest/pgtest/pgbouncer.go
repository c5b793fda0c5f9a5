package pgtest

import (
	"fmt"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

// BehindPgBouncer starts a PgBouncer in the given pool_mode, and returns the
// same database through it.
func (d Database) BehindPgBouncer(t testing.TB, poolMode string) Database {
	t.Helper()
	program := adaptertest.Program(t, "pgbouncer", programDirs...)
	dir, port := adaptertest.TempDirFor(t, account), adaptertest.FreePort(t)
	config := fmt.Sprintf(`[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
pool_mode = %s
default_pool_size = 50
auth_type = md5
auth_file = %s
`, d.url.Hostname(), d.url.Port(), port, poolMode, writeFile(t, dir, "users", fmt.Sprintf("%q %q\n", superuser, Password)))
	process := adaptertest.StartProcess(t, adaptertest.Command{
		Path: program, Args: []string{writeFile(t, dir, "pgbouncer.ini", config)}, Dir: dir, User: account,
	})
	pooled := d.Via(fmt.Sprintf("127.0.0.1:%d", port))
	process.Await("PgBouncer to answer", pooled.answers)
	return pooled
}
