package bunstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/migrate"

	"github.com/appproxy-discovery/rollcall/migrations"
)

const (
	// prepareTimeout leaves room for a migration that rewrites a large table.
	prepareTimeout  = 5 * time.Minute
	migrationsTable = "rollcall_migrations"
)

// Owner says who made a database's workers table.
type Owner string

// The owners of a workers table.
const (
	// OwnerNobody means that there is no such table yet.
	OwnerNobody Owner = "nobody"
	// OwnerRollcall means that our migrations made it.
	OwnerRollcall Owner = "rollcall"
	// OwnerBackendAI means that somebody else made it.
	OwnerBackendAI Owner = "Backend.AI"
)

// unfitError is a database that we will not use until an operator acts.
type unfitError string

func (e unfitError) Error() string { return string(e) }

// Prepare implements [ports.Database].
func (s *Store) Prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	if _, err := s.engine.examine(ctx); err != nil {
		return s.startFailure(ctx, err)
	}
	if err := s.engine.exclusively(ctx, func(db *bun.DB) error { return s.migrate(ctx, db) }); err != nil {
		return s.startFailure(ctx, err)
	}
	s.prepared.Store(true)
	return nil
}

// startFailure is final unless waiting may help.
func (s *Store) startFailure(ctx context.Context, err error) error {
	if unfit, ok := errors.AsType[unfitError](err); ok {
		return unfit
	}
	if ctx.Err() != nil || s.engine.temporary(err) {
		return s.failure(ctx, err)
	}
	return fmt.Errorf("cannot use the database: %s; check its URL, and the role's privileges or the file's permissions", s.engine.explain(ctx, err))
}

func (s *Store) migrate(ctx context.Context, db *bun.DB) error {
	current, err := s.readSchema(ctx, db)
	if err != nil {
		return err
	}
	if err := s.checkSchema(ctx, current); err != nil {
		return err
	}
	if current.version == current.latest() {
		return nil // and needs no right to create anything
	}
	migrator := migrate.NewMigrator(db, current.known,
		migrate.WithTableName(migrationsTable),
		migrate.WithLocksTableName("rollcall_migration_locks"), // unused: a row there would outlive a crash
		migrate.WithTemplateData(migrations.Parameters{Attach: s.attach}),
		migrate.WithMarkAppliedOnSuccess(true),
		migrate.WithUpsert(true),
		migrate.AfterMigration(markApplied))
	if err := migrator.Init(ctx); err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx); err != nil {
		return err
	}
	s.log.InfoContext(ctx, "database migrated", "schema_version", current.latest())
	return nil
}

// markApplied records a migration in its own transaction. Bun does so only
// afterwards, and a crash in between would have the migration run twice.
func markApplied(ctx context.Context, tx bun.IConn, m *migrate.Migration) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO "+migrationsTable+" (name, group_id) VALUES (?, ?)", m.Name, m.GroupID)
	return err
}

// schemaState is what a database holds, and what this binary can build.
type schemaState struct {
	owner Owner
	// version is the latest migration applied; empty before the first.
	version string
	known   *migrate.Migrations
}

func (c schemaState) latest() string {
	sorted := c.known.Sorted()
	return sorted[len(sorted)-1].Name
}

func (s *Store) emptySchema() (schemaState, error) {
	empty := schemaState{owner: OwnerNobody, known: migrate.NewMigrations()}
	return empty, empty.known.Discover(s.migrations)
}

func (s *Store) readSchema(ctx context.Context, db *bun.DB) (schemaState, error) {
	current, err := s.emptySchema()
	if err != nil {
		return current, err
	}
	var hasWorkers, migrated bool
	if err := db.NewRaw("SELECT "+s.hasTable+", "+s.hasTable, "workers", "rollcall_log").Scan(ctx, &hasWorkers, &migrated); err != nil {
		return current, err
	}
	attached := true
	if migrated {
		err = db.NewRaw("SELECT attached, (SELECT max(name) FROM "+migrationsTable+") FROM rollcall_log").Scan(ctx, &attached, &current.version)
	}
	switch {
	case !attached:
		current.owner = OwnerRollcall
	case hasWorkers || migrated:
		current.owner = OwnerBackendAI
	}
	return current, err
}

func (s *Store) checkSchema(ctx context.Context, current schemaState) error {
	isCurrent := func(m migrate.Migration) bool { return m.Name == current.version }
	switch {
	case current.version != "" && !slices.ContainsFunc(current.known.Sorted(), isCurrent):
		return unfitError(fmt.Sprintf(
			"the database is at schema version %s and this rollcall knows only %s: upgrade rollcall", current.version, current.latest()))
	case current.owner == OwnerBackendAI && !s.attach:
		return unfitError("the database has a workers table that rollcall did not make: pass --attach if it is Backend.AI's, or use another database")
	case current.owner == OwnerRollcall && s.attach:
		return unfitError("the database is rollcall's own, not Backend.AI's: drop --attach, or name the database of Backend.AI's app-proxy coordinator")
	case current.owner == OwnerNobody && s.attach:
		return unfitError("--attach found no workers table: name the database of Backend.AI's app-proxy coordinator, or drop --attach")
	case s.attach:
		return s.engine.checkColumns(ctx)
	}
	return nil
}
