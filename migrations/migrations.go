// Package migrations embeds the SQL that builds rollcall's tables, in the form
// that Bun's migrator reads. Each file is a text/template of [Parameters].
//
// A released file never changes: a change of schema is a new file, under the
// same number for both databases. There are no down migrations.
package migrations

import "embed"

// Postgres holds the migrations for PostgreSQL.
//
//go:embed postgres/*.sql
var Postgres embed.FS

// SQLite holds the migrations for SQLite.
//
//go:embed sqlite/*.sql
var SQLite embed.FS

// Parameters is the template data of every migration.
type Parameters struct {
	// Attach means that workers and worker_app_filters are Backend.AI's, and
	// must be neither created nor altered.
	Attach bool
}
