package main_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/appproxy-discovery/rollcall/"

// mayImport lists, for each top-level folder, the others that it may import.
// Test files are exempt.
var mayImport = map[string][]string{
	"domain":      {},
	"ports":       {"domain"},
	"application": {"domain", "ports"},
	"adapters":    {"domain", "ports", "application", "migrations"},
	"graph":       {"domain", "application"},
	"migrations":  {},
	"docs":        {"domain", "ports", "application", "adapters", "graph"},
	"cmd":         {"domain", "ports", "application", "adapters", "graph"},
}

// The core knows no driver, protocol or framework.
var (
	core          = []string{"domain", "ports", "application"}
	coreLibraries = []string{"github.com/google/uuid", "golang.org/x/sync/errgroup"}
)

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Dir, command.Stderr = repository, os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func layerOf(path string) (layer string, ours bool) {
	inside, ours := strings.CutPrefix(path, module)
	layer, _, _ = strings.Cut(inside, "/")
	return layer, ours
}

// forTests reports whether only tests use the package, as they do porttest.
func forTests(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return strings.HasSuffix(name, "test") || name == "harness" })
}

func importFault(from, to string) string {
	layer, _ := layerOf(from)
	target, ours := layerOf(to)
	host, _, _ := strings.Cut(to, "/")
	switch {
	case ours && target != layer && !slices.Contains(mayImport[layer], target):
		return "imports point inward only"
	case forTests(to) && !forTests(from) && ours:
		return "it is for tests only"
	case strings.HasPrefix(to, "go.uber.org/fx") && !strings.HasPrefix(from, module+"cmd/rollcall"):
		return "only cmd/rollcall wires with fx"
	case !ours && strings.Contains(host, ".") && slices.Contains(core, layer) && !forTests(from) && !slices.Contains(coreLibraries, to):
		return "a library belongs in an adapter"
	}
	return ""
}

func TestImportsPointInward(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		layer, _ := layerOf(paths[0])
		if _, known := mayImport[layer]; !known {
			t.Errorf("%s is in no layer", paths[0])
		}
		seen[layer] = true
		for _, imported := range paths[1:] {
			if fault := importFault(paths[0], imported); fault != "" {
				t.Errorf("%s must not import %s: %s", paths[0], imported, fault)
			}
		}
	}
	for layer := range mayImport {
		if !seen[layer] && layer != "docs" {
			t.Errorf("the layer %s has no package, so its rule checks nothing", layer)
		}
	}
}

func TestImportRulesCatchEachKindOfFault(t *testing.T) {
	for from, to := range map[string]string{
		"domain":                 module + "ports",
		"application/internal/x": module + "adapters/redis",
		"graph":                  module + "ports",
		"adapters/redis":         "go.uber.org/fx",
		"application":            "github.com/uptrace/bun",
		"cmd/rollcall":           module + "adapters/adaptertest/pgtest",
	} {
		if importFault(module+from, to) == "" {
			t.Errorf("%s may import %s, want a fault", from, to)
		}
	}
}

func TestBinaryLinksNoGenerator(t *testing.T) {
	t.Parallel()
	generators := []string{"github.com/Khan/genqlient/generate", "github.com/99designs/gqlgen/codegen", "golang.org/x/tools"}
	for _, path := range goList(t, "-deps", "./cmd/rollcall") {
		if slices.ContainsFunc(generators, func(generator string) bool { return strings.HasPrefix(path, generator) }) {
			t.Errorf("rollcall links %s, which only generates code", path)
		}
	}
}

func TestAnnouncingLinksNoServerOrDatabase(t *testing.T) {
	t.Parallel()
	announcer := goList(t, "-deps", "./application", "./adapters/redis", "./adapters/etcd", "./adapters/direct")
	binary := goList(t, "-deps", "./cmd/rollcall")
	for _, heavy := range []string{"go.etcd.io/etcd/server", "modernc.org/sqlite", "github.com/uptrace/bun", "github.com/jackc/pgx", "github.com/99designs/gqlgen"} {
		within := func(path string) bool { return strings.HasPrefix(path, heavy) }
		if slices.ContainsFunc(announcer, within) {
			t.Errorf("a program that only announces links %s", heavy)
		}
		if !slices.ContainsFunc(binary, within) {
			t.Errorf("rollcall itself no longer links %s: update this list", heavy)
		}
	}
}
