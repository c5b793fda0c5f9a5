// Package backendai reads the TOML file of a stock Backend.AI proxy worker, and
// derives from it what that worker would register. Keys that have no bearing on
// that are not checked.
package backendai

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	maxFileBytes = 1 << 20
	// field is the flag that errors name.
	field = "backendai-config"
)

// WorkerConfig is what a sidecar needs to know of a stock worker.
type WorkerConfig struct {
	// Record is valid once it has an InstanceID.
	Record domain.Record
	// LocalURL is where the worker's API is reached from its own host.
	LocalURL string
	// RedisURL names database 0, which holds discovery; empty if there is no [redis].
	RedisURL       string
	CoordinatorURL string
	APISecret      string
	// HeartbeatPeriod is how often the worker calls its coordinator.
	HeartbeatPeriod time.Duration
	// Warnings are settings that the worker accepts but that will not work well.
	Warnings []*domain.FieldError
}

// ReadWorkerConfig reads a file of at most 1 MiB. Its error is a
// [*domain.FieldError] that names the file, and the key or the line.
func ReadWorkerConfig(path string) (WorkerConfig, error) {
	document, err := readDocument(path)
	var config WorkerConfig
	if err == nil {
		config, err = parse(document)
	}
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		return WorkerConfig{}, &domain.FieldError{Field: field, Problem: path + ": " + fault.Field + ": " + fault.Problem, Fix: fault.Fix}
	}
	if err != nil {
		return WorkerConfig{}, &domain.FieldError{Field: field, Problem: err.Error(), Fix: "name the TOML file that the worker is started with"}
	}
	return config, nil
}

func readDocument(path string) (loose.Value, error) {
	data, err := reload.ReadFile(path)
	if err != nil {
		return loose.Value{}, err
	}
	if len(data) > maxFileBytes {
		return loose.Value{}, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	if data, err = loose.UTF8("its text", data); err != nil {
		return loose.Value{}, err
	}
	// Python reads any line ending.
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	var document map[string]any
	if err := toml.Unmarshal(data, &document); err != nil {
		// The line itself is not shown: it may hold a secret.
		place := "its text"
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			place = fmt.Sprintf("line %d, column %d", line, column)
		}
		return loose.Value{}, &domain.FieldError{Field: place, Problem: err.Error(), Fix: "correct the TOML, with text in straight quotes, and no no-break space or Markdown fence"}
	}
	return loose.Document(loose.From(document)), nil
}
