package pgtest

import (
	"net"
	"slices"
	"strconv"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

// StartStandby returns a streaming replica of s, once it answers.
func (s *Server) StartStandby() *Server {
	t := s.t
	t.Helper()
	port := strconv.Itoa(adaptertest.FreePort(t))
	standby := &Server{Database: s.Via(net.JoinHostPort("127.0.0.1", port)), t: t, dir: adaptertest.TempDirFor(t, account)}
	standby.settings = append(slices.Clone(s.settings), "port="+port)
	backup := adaptertest.StartProcess(t, adaptertest.Command{
		Path: adaptertest.Program(t, "pg_basebackup", programDirs...), User: account, Dir: standby.dir,
		Args: []string{"--dbname=" + s.URL(), "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"},
	})
	if status := backup.Wait(); status != 0 {
		t.Fatalf("pg_basebackup ended with status %d", status)
	}
	standby.Restart()
	return standby
}

// Promote makes a standby a primary, once it has all that former has written so far.
// former goes on taking writes.
func (s *Server) Promote(former *Server) {
	s.t.Helper()
	written := former.Text(s.t, "SELECT pg_current_wal_lsn()")
	adaptertest.Eventually(s.t, "the standby to catch up", func() bool {
		return s.Text(s.t, "SELECT pg_last_wal_replay_lsn() >= $1::pg_lsn", written) == "true"
	})
	s.Exec(s.t, "SELECT pg_promote()")
}
