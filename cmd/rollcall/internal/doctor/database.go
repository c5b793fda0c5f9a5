package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/bunstore"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
)

func (e *exam) checkDatabase(ctx context.Context) {
	vouched := e.checkLiveness(ctx)
	if path, isFile := strings.CutPrefix(e.Database, "sqlite:"); isFile {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			e.add(skipped, "database", "%s does not exist yet. Pass --database to examine another.", path)
			return
		}
	}
	e.hasDatabase = true
	config := bunstore.Config{URL: e.Database, Attach: e.Attach, Log: e.quiet}
	began := time.Now()
	db, err := bunstore.Inspect(ctx, config)
	switch {
	case err != nil:
		e.add(fail, "database", "%v", err)
		return
	case db.Unfit != nil:
		e.add(fail, "database", "%s answers, but a coordinator would refuse it: %v", db.Server, db.Unfit)
		return
	case db.Owner == bunstore.OwnerNobody:
		e.add(ok, "database", "%s answers. The first start makes the tables.", db.Server)
	case db.SchemaVersion != db.LatestSchemaVersion:
		e.add(ok, "database", "%s answers, and its workers table is %s's. The next start migrates rollcall's own tables to %s.", db.Server, db.Owner, db.LatestSchemaVersion)
	default:
		e.add(ok, "database", "%s answers. Its workers table is %s's, and no migration is due.", db.Server, db.Owner)
	}
	e.checkClock("database", db.Now, began)
	e.previewSync(ctx, config, db, vouched)
}

// checkLiveness returns the workers that heartbeat to Backend.AI's coordinator.
func (e *exam) checkLiveness(ctx context.Context) map[string]bool {
	if !e.Attach {
		return nil
	}
	table, err := redis.NewLiveness(e.BackendAIRedis)
	var ages liveness.LastSeen
	if err == nil {
		e.Close(table)
		ages, err = table.Ages(ctx)
	}
	vouched := map[string]bool{}
	for authority := range ages {
		if ages.State(authority) == liveness.Live {
			vouched[authority] = true
		}
	}
	switch {
	case err != nil:
		e.add(fail, "Backend.AI", "--backendai-redis cannot be read: %v", err)
	case len(ages) == 0:
		e.add(warn, "Backend.AI", "--backendai-redis holds no heartbeat. Unless every worker has moved to rollcall, it names the wrong database; Backend.AI uses 2.")
	default:
		e.add(ok, "Backend.AI", "Its coordinator hears from %s.", terminal.Count(len(vouched), "worker"))
	}
	return vouched
}
