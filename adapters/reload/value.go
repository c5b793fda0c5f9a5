// Package reload keeps what is made of files, such as a secret or a certificate, up
// to date while a process runs.
//
// A [Value] compares the content of its files, so it notices a write in place, a rename
// and a swapped symbolic link alike. While a file is missing, empty or unusable, the
// last good value stays, and that is logged once. Nothing here starts a goroutine.
package reload

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
)

// Read returns the content of a file, as [ReadFile] does.
type Read func(path string) ([]byte, error)

// Value is the last good result of a function of files. It is safe for concurrent use.
type Value[T any] struct {
	name string
	load func(Read) (T, error)
	log  *slog.Logger
	good atomic.Pointer[T]

	// mu guards the rest. It is held while files are read, and so only ever tried:
	// a file system that hangs holds up one caller.
	mu sync.Mutex
	// loaded is what good was made of, and seen what the latest look found.
	loaded, seen snapshot
	// failure is the text of the error that was logged last.
	failure string
}

// New calls load, and returns its error. The files that load reads through its argument
// are those that are followed. name stands for the value in log, which may be nil.
func New[T any](name string, log *slog.Logger, load func(Read) (T, error)) (*Value[T], error) {
	v := &Value[T]{name: name, load: load, log: cmp.Or(log, slog.Default()), seen: snapshot{}}
	first, err := load(v.seen.read)
	if err != nil {
		return nil, err
	}
	v.good.Store(&first)
	v.loaded = v.seen
	return v, nil
}

// Get reads the files now. It suits a format in which half a file is an error.
func (v *Value[T]) Get() T { return v.refresh(false) }

// Poll takes a change only once two calls in a row have found the same content. It suits
// a plain secret, half of which looks like a whole one.
func (v *Value[T]) Poll() T { return v.refresh(true) }

func (v *Value[T]) refresh(settle bool) T {
	if v.mu.TryLock() {
		defer v.mu.Unlock()
		before := v.seen
		v.seen = before.again()
		changed := v.failure != "" || !maps.Equal(v.seen, v.loaded)
		if changed && (!settle || maps.Equal(v.seen, before)) {
			v.loadLocked()
		}
	}
	return *v.good.Load()
}

func (v *Value[T]) loadLocked() {
	used := snapshot{}
	next, err := v.load(func(path string) ([]byte, error) {
		content, err := v.seen.read(path)
		if used[path] = v.seen[path]; err == nil && len(content) == 0 && v.loaded[path].content != "" {
			return nil, errEmpty
		}
		return content, err
	})
	switch {
	case err == nil:
		if v.failure != "" {
			v.log.Info("the files can be used again", "for", v.name)
		}
		v.good.Store(&next)
		v.loaded, v.seen, v.failure = used, used, ""
	case err.Error() != v.failure:
		v.failure = err.Error()
		v.log.Warn("changed files cannot be used, so the last good value stays", "for", v.name, "error", err)
	}
}

// snapshot holds files by path.
type snapshot map[string]file

type file struct{ content, failure string }

// read gives every caller the same content for one path.
func (s snapshot) read(path string) ([]byte, error) {
	f, known := s[path]
	if !known {
		content, err := ReadFile(path)
		if f.content = string(content); err != nil {
			f.failure = err.Error()
		}
		s[path] = f
	}
	if f.failure != "" {
		return nil, errors.New(f.failure)
	}
	return []byte(f.content), nil
}

func (s snapshot) again() snapshot {
	next := snapshot{}
	for path := range s {
		_, _ = next.read(path) // a failure is part of the snapshot
	}
	return next
}
