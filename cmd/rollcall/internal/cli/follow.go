package cli

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

// pollFiles is the time between looks at the files. A change is taken at the second look.
const pollFiles = time.Second

// Files follows the config file, and the files that flags name, while a lasting command runs.
type Files struct {
	traced *kong.Context
	// first is the settings with which the command began.
	first *settings
	log   *slog.Logger
	// firstReads has, by path, a function that returns the file's first reading.
	firstReads sync.Map
	// asked has the name of each flag that has been read through [Flags].
	asked sync.Map

	mu     sync.Mutex // guards the rest
	values []*reload.Value[struct{}]
	hungUp func()
}

// OnHangup has each SIGHUP call do, for a file that is not simply followed.
func (f *Files) OnHangup(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hungUp = do
}

// AtStart returns the flags with which the command began. Each file is as it was first read.
func (f *Files) AtStart() Flags {
	return Flags{f, f.first, func(path string) ([]byte, error) {
		once, _ := f.firstReads.LoadOrStore(path, sync.OnceValues(func() ([]byte, error) { return reload.ReadFile(path) }))
		return once.(func() ([]byte, error))()
	}}
}

// Follow calls set whenever the files make get return another value than before. If either
// fails, that is logged under name and tried again, so set must keep its last good value.
// It is called on another goroutine.
func Follow[T any](f *Files, name string, get func(Flags) (T, error), set func(T) error) error {
	last, err := get(f.AtStart())
	if err != nil {
		return err
	}
	refused := false
	value, err := reload.New(name, f.log, func(read reload.Read) (none struct{}, _ error) {
		now := &settings{variables: f.first.variables}
		if err := now.load(read, f.traced); err != nil {
			return none, err
		}
		next, err := get(Flags{f, now, read})
		switch changed := !reflect.DeepEqual(next, last); {
		case err != nil:
		case changed:
			err = set(next)
			if refused = err != nil; !refused {
				last = next
				f.log.Info("took a new value", "for", name)
			}
		case refused: // and taken back, but set may have taken a part of it
			_, refused = set(last), false
		}
		return none, err
	})
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.values = append(f.values, value)
	}
	return err
}

// start looks at the files each second, and at SIGHUP. stop does not wait for a look to
// end, since a file system may hang.
func (f *Files) start() (stop func()) {
	hangups, stopped := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(hangups, syscall.SIGHUP) // for good, or one could still kill us as we stop
	// An error is one that the parser has just reported.
	_ = Follow(f, "config", f.needRestart, func(names []string) error {
		if len(names) == 0 {
			return nil
		}
		return fmt.Errorf("only a restart changes %s", strings.Join(names, ", "))
	})
	go func() {
		for due := time.Tick(pollFiles); ; {
			refresh, asked := (*reload.Value[struct{}]).Poll, false
			select {
			case <-stopped:
				return
			case <-due:
			case <-hangups:
				f.log.Info("reading files again, at SIGHUP")
				refresh, asked = (*reload.Value[struct{}]).Get, true
			}
			f.mu.Lock()
			values, hungUp := f.values, f.hungUp
			f.mu.Unlock()
			if asked && hungUp != nil {
				hungUp()
			}
			for _, value := range values {
				refresh(value)
			}
		}
	}()
	return func() { close(stopped) }
}

// needRestart names the settings that have changed, and that nothing follows.
func (f *Files) needRestart(now Flags) (names []string, _ error) {
	for _, name := range flagNames(f.traced.Flags()) {
		was, _ := f.first.find(name)
		is, _ := now.settings.find(name)
		if _, followed := f.asked.Load(name); !followed && !slices.Equal(was.values, is.values) {
			names = append(names, name)
		}
	}
	return names, nil
}
