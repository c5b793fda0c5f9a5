package adaptertest

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const shownOutput = 4 << 10

// Command describes a process to start.
type Command struct {
	// Name stands for the process in messages. The default is Path.
	Name string
	Path string
	Args []string
	// Env is added to our own environment, less its ROLLCALL_ variables, which
	// could point the process at a real deployment.
	Env []string
	Dir string
	// User is who runs the process if we are root; see [TempDirFor].
	User string
	// StopSignal ends the process at cleanup. The default is SIGKILL.
	StopSignal syscall.Signal
}

// Process is a child that does not outlive its test, nor, on Linux, the test binary.
type Process struct {
	t              testing.TB
	name           string
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// StartProcess starts command. If the test fails, it logs the end of the output.
func StartProcess(t testing.TB, command Command) *Process {
	t.Helper()
	p := &Process{t: t, name: cmp.Or(command.Name, command.Path), cmd: exec.Command(command.Path, command.Args...), done: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ROLLCALL_") })
	p.cmd.Env = slices.Concat(inherited, command.Env)
	p.cmd.Dir = command.Dir
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.WaitDelay = 10 * time.Second // a grandchild may keep the pipes open
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential(t, command.User)}
	stop := cmp.Or(command.StopSignal, syscall.SIGKILL)
	signalWhenOrphaned(p.cmd.SysProcAttr, stop)

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		t.Fatalf("start %s: %v", command.Path, err)
	}
	t.Cleanup(func() {
		p.Signal(stop)
		p.Resume()
		p.Wait()
		if out := strings.TrimSpace(p.Output()); t.Failed() && out != "" {
			t.Logf("output of %s:\n%s", p.name, out[max(0, len(out)-shownOutput):])
		}
	})
	return p
}

func (p *Process) run(started chan<- error) {
	// The kernel takes the end of the starting thread for the end of the parent.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.done)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // Wait reports the exit status
	}
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Output is Stdout followed by Stderr.
func (p *Process) Output() string { return p.Stdout() + p.Stderr() }

// Signal sends sig, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) {
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("send %v to %s: %v", sig, p.name, err)
	}
}

// Pause freezes the process; its connections stay open.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Kill ends the process at once, and waits for that.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, or -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Errorf("%s still runs after %v", p.name, Patience)
		p.Signal(syscall.SIGKILL)
		<-p.done
	}
	return p.cmd.ProcessState.ExitCode()
}

// Await is [Eventually], but fails at once if the process ends first.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		exited := p.Exited()
		if done() {
			return true
		}
		if exited {
			p.t.Fatalf("%s ended with status %d while waiting for: %s", p.name, p.Wait(), what)
		}
		return false
	})
}

// TempDirFor returns a temporary directory that a [Command] with this User can write.
func TempDirFor(t testing.TB, username string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rollcall") // others cannot enter the parent of t.TempDir
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	if owner := credential(t, username); owner != nil {
		must(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	return dir
}

func credential(t testing.TB, username string) *syscall.Credential {
	t.Helper()
	if username == "" || os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup(username)
	must(t, err)
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	must(t, errors.Join(uidErr, gidErr))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output is a buffer that can be read while it is written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
