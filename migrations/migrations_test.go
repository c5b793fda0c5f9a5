package migrations_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/migrations"
)

// A database that has run a migration never runs it again, so an edit would
// leave old and new databases with different tables. Add a file instead.
func TestReleasedMigrationsNeverChange(t *testing.T) {
	want := map[string]string{
		"postgres/0001_tables.tx.up.sql":       "871e7dfc47aee417a8f2b4ffa1cd764cef6caf723a3b05ec9c31b8f7278b5177",
		"postgres/0004_operations.tx.up.sql":   "3b852097876bec0863e41e4c3d94add343066bf282352837943b19375a8a883d",
		"sqlite/0001_tables.tx.up.sql":         "41f1b9e000bcfd90ebd97fa633ddc17d7a12af2fab3228e8cc9c90ed72c94d72",
		"postgres/0002_detection.tx.up.sql":    "bb45d471b4c2d1aba0dca562bfb01f89da4bd3bc51f2c6f8a29d90a30140947f",
		"sqlite/0002_detection.tx.up.sql":      "662b66c9fe6e5c7c747580755135addb82ae9089dbb903d61c80f1421ee838de",
		"postgres/0003_primary_keys.tx.up.sql": "304396e938b01d4f454a8176f828841f558806979c85b67f6ecf90dda76b727f",
		"sqlite/0003_primary_keys.tx.up.sql":   "e5f56d0070f26d767d24d2789655c1764ebccf408bf76acf668435c2e7f94784",
		"sqlite/0004_operations.tx.up.sql":     "ad3383f06b559348f18bf44b83e09361f0bef96400e4a24aafd315edca154731",
	}
	got := map[string]string{}
	for _, files := range []fs.FS{migrations.Postgres, migrations.SQLite} {
		paths, err := fs.Glob(files, "*/*")
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			content, err := fs.ReadFile(files, path)
			if err != nil {
				t.Fatal(err)
			}
			got[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("checksums (-want +got):\n%s", diff)
	}
}
