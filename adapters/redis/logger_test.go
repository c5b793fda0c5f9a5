package redis_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
)

// The check runs in a process of its own, since redistest silences the logger in this one.
func TestImportLeavesGoRedisLoggerOn(t *testing.T) {
	t.Parallel()
	const inChild, cause = "ROLLCALL_TEST_CHILD", "this dial always fails"
	if os.Getenv(inChild) != "" {
		client := goredis.NewClient(&goredis.Options{
			MaxRetries: -1, DialerRetries: 1,
			Dialer: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New(cause) },
		})
		defer client.Close()
		client.Ping(t.Context())
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), cause) {
		t.Errorf("output = %q, %v; want go-redis to log %q", output, err, cause)
	}
}
