package chaos

import (
	"os"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestDocumentedRestoreExpiresCursorsOfTheLostFuture(t *testing.T) {
	page, err := os.ReadFile("../../../docs/operations.md")
	must(t, err)
	_, step, _ := strings.Cut(string(page), "```sql\n")
	step, _, _ = strings.Cut(step, "```")

	postgres := pgtest.Start(t)
	original, restored := postgres.NewDatabase(t), postgres.NewDatabase(t)
	c := harness.NewCoordinator(t, "--direct-timeout", "1h")
	c.Start("--database", original.URL())
	c.Register("backed-up", 10201)
	c.Stop()
	name := restored.Text(t, "SELECT current_database()")
	postgres.Exec(t, "DROP DATABASE "+name)
	postgres.Exec(t, "CREATE DATABASE "+name+" TEMPLATE "+original.Text(t, "SELECT current_database()"))

	c.Start("--database", original.URL())
	c.Register("forgotten", 10201)
	cursor, err := c.Client.EventCursor(t.Context())
	must(t, err)
	c.Stop()

	restored.Exec(t, step)
	c.Start("--database", restored.URL())
	c.Register("takes-the-same-number", 10201)
	c.Register("follows", 10201)
	for data, err := range c.Client.Subscribe(t.Context(), `subscription($after: String) { workerChanged(after: $after) { cursor } }`, client.Variables{"after": cursor}) {
		if (data != nil || err != nil) && client.Code(err) != client.CursorExpired {
			t.Fatalf("the old cursor gave %s, %v; want %s", data, err, client.CursorExpired)
		}
	}
}
