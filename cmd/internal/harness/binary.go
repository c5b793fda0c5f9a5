// Package harness runs the built rollcall binary, for end-to-end tests, chaos
// tests and benchmarks. Every process ends with the test that started it.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

var buildDir, prebuilt string

// Main is the whole TestMain of a package that uses the harness.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "rollcall-harness-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	if path := os.Getenv("BINARY"); path != "" {
		if prebuilt, err = filepath.Abs(path); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// made holds, by name, the func() error that creates a path once.
var made sync.Map

// Once returns a path that create has made, in this call or an earlier one of the run.
func Once(t testing.TB, name string, create func(path string) error) string {
	t.Helper()
	if buildDir == "" {
		t.Fatal("call harness.Main from TestMain")
	}
	path := filepath.Join(buildDir, name)
	first, _ := made.LoadOrStore(name, sync.OnceValue(func() error { return create(path) }))
	if err := first.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

// Program is the path of a rollcall binary.
type Program string

// ThisBuild stands for [Binary].
const ThisBuild Program = ""

// Build compiles, to path, the rollcall command of the module that holds dir.
func Build(dir, path string) error { return build(dir, "cmd/rollcall", path) }

func build(dir, folder, path string) error {
	command := exec.Command("go", "build", "-buildvcs=false", "-o", path, "github.com/appproxy-discovery/rollcall/"+folder)
	command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", folder, err, output)
	}
	return nil
}

// Binary is the path in the variable BINARY, or else of a build made once per run.
func Binary(t testing.TB) string {
	t.Helper()
	if prebuilt != "" {
		return prebuilt
	}
	return Once(t, "rollcall", func(path string) error { return Build(".", path) })
}

// Start starts rollcall in an empty directory.
func Start(t testing.TB, args ...string) *adaptertest.Process {
	t.Helper()
	return ThisBuild.Start(t, args...)
}

// StartWithEnv is Start with more variables, each NAME=value.
func StartWithEnv(t testing.TB, env []string, args ...string) *adaptertest.Process {
	t.Helper()
	return ThisBuild.start(t, env, args)
}

// Start starts the program in an empty directory.
func (p Program) Start(t testing.TB, args ...string) *adaptertest.Process {
	t.Helper()
	return p.start(t, nil, args)
}

func (p Program) start(t testing.TB, env, args []string) *adaptertest.Process {
	t.Helper()
	return adaptertest.StartProcess(t, p.command(t, env, args))
}

func (p Program) command(t testing.TB, env, args []string) adaptertest.Command {
	t.Helper()
	if p == ThisBuild {
		p = Program(Binary(t))
	}
	dir := t.TempDir()
	env = append([]string{"TMPDIR=" + dir}, env...)
	return adaptertest.Command{Path: string(p), Args: args, Env: env, Dir: dir}
}

// Result is what a finished command left.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs rollcall to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	process := Start(t, args...)
	return Result{process.Wait(), process.Stdout(), process.Stderr()}
}

// StartWorker starts `rollcall worker` with the ports 10205-10300 on a host named
// after its authority, unless args say otherwise.
func StartWorker(t testing.TB, authority string, args ...string) *adaptertest.Process {
	t.Helper()
	return ThisBuild.StartWorker(t, authority, args...)
}

// StartWorker is [StartWorker] with this program.
func (p Program) StartWorker(t testing.TB, authority string, args ...string) *adaptertest.Process {
	t.Helper()
	return p.Start(t, append([]string{"worker", "--authority", authority, "--hostname", authority + ".test", "--port-range", "10205-10300"}, args...)...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
