package bunstore

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/appproxy-discovery/rollcall/ports"
)

// SQLSTATE codes.
const (
	lockNotAvailable  = "55P03"
	deadlockDetected  = "40P01"
	protocolViolation = "08P01"
	readOnlySession   = "25006"
)

// sqlState is empty for an error that the server did not send.
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

func inClass(err error, classes ...string) bool {
	state := sqlState(err)
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(state, class) })
}

// serverTrouble covers connections, transaction state, resources, locks,
// shutdown and I/O: nothing that the statement could have done differently.
func serverTrouble(err error) bool { return inClass(err, "08", "25", "40", "53", "55", "57", "58") }

// connectionTrouble is a connection that has gone silent, broken or been ended.
func connectionTrouble(err error) bool {
	_, network := errors.AsType[net.Error](err) // as a deadline is
	return network || closed(err) || inClass(err, "08", "57P")
}

func closed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, net.ErrClosed)
}

// schemaTrouble covers missing columns and privileges.
func schemaTrouble(err error) bool { return inClass(err, "42", "0A") }

// tableError explains a lock timeout on a whole table, which is not waited out.
func tableError(err error) error {
	if sqlState(err) == lockNotAvailable {
		return errors.New("somebody else has locked the workers tables")
	}
	return err
}

// asRefusal goes by what cannot be a refusal, since a trigger can raise any code.
func (*postgres) asRefusal(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case failure.Code == lockNotAvailable || failure.Code == deadlockDetected:
		return refusal{ports.ErrRowBusy}
	case serverTrouble(err) || schemaTrouble(err) || inClass(err, "XX"):
		return err
	}
	return refusal{fmt.Errorf("the database refused the row: %s", failure.Message)}
}

func (*postgres) temporary(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if ok && failure.Code == protocolViolation { // PgBouncer's code for everything
		return !strings.Contains(failure.Message, "authentication failed") && !strings.Contains(failure.Message, "no such database")
	}
	return !ok || serverTrouble(err)
}

func (p *postgres) explain(ctx context.Context, err error) string {
	if connectionTrouble(err) {
		p.dropIdleConnections()
	}
	if sqlState(err) == readOnlySession {
		p.retire()
	}
	if p.attach && schemaTrouble(err) {
		if changed, ok := errors.AsType[unfitError](p.checkColumns(ctx)); ok {
			err = changed
		}
	}
	if changed, ok := errors.AsType[unfitError](err); ok {
		return "writes are paused, because " + string(changed)
	}
	return plainCause(err)
}

// plainCause leaves out the user, database and addresses that pgx adds.
func plainCause(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Message
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted.Error()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve: " + lookup.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return noAnswer
	case closed(err):
		return "the connection was closed"
	}
	if connect, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return connect.Unwrap().Error()
	}
	return err.Error()
}
