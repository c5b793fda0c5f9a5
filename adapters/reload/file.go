package reload

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// maxFileBytes is several times a bundle of every public authority.
const maxFileBytes = 4 << 20

var errEmpty = errors.New("the file is empty")

// streams holds, by path, the content of pipes and terminals. A second read of one
// would find nothing, or wait for ever.
var streams sync.Map

// ReadFile reads a file of at most 4 MiB, and a pipe only once. Its error leaves out
// the path, which may be a secret that was given in the place of its file.
func ReadFile(path string) ([]byte, error) {
	if content, ok := streams.Load(path); ok {
		return []byte(content.(string)), nil
	}
	content, err := readFile(path)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return content, err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, errors.New("the file is larger than 4 MiB")
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		streams.Store(path, string(content))
	}
	return content, err
}
