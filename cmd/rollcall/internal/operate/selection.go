package operate

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Selectors pick workers by what they announce.
type Selectors struct {
	Selector      []string `argonly:"" short:"l" placeholder:"KEY=VALUE" group:"Filters" help:"A label. Repeatable: every key must match, with any of its values."`
	WorkerVersion []string `argonly:"" sep:"," placeholder:"VERSION" group:"Filters" help:"The proxy's own version. Repeatable."`
}

// Validate is called by kong.
func (s Selectors) Validate() error {
	for _, text := range s.Selector {
		label, err := domain.ParseLabel("--selector", text)
		if err != nil {
			return err
		}
		if _, rest, _ := strings.Cut(label.Value, ","); strings.Contains(rest, "=") || label.Key != strings.TrimSpace(label.Key) {
			return &domain.FieldError{Field: "--selector", Problem: domain.Excerpt(text) + " is not one label", Fix: "write key=value without spaces, and repeat the flag for each"}
		}
	}
	if slices.Contains(s.WorkerVersion, "") || s.WorkerVersion != nil && len(s.WorkerVersion) == 0 {
		return &domain.FieldError{Field: "--worker-version", Problem: "is empty", Fix: "name a version"}
	}
	return nil
}

// Selection is the workers that a command changes.
type Selection struct {
	Authorities []string `arg:"" optional:"" name:"authority" help:"The workers."`
	Selectors
}

func (s Selection) isEmpty() bool {
	return len(s.Authorities)+len(s.Selector)+len(s.WorkerVersion) == 0
}

// isOne reports whether it is one name and nothing else.
func (s Selection) isOne() bool {
	return len(s.Authorities) == 1 && len(s.Selector)+len(s.WorkerVersion) == 0
}

// filter leaves out the archived, unless they are named.
func (s Selection) filter() client.WorkerFilter {
	filter := client.WorkerFilter{Authority: s.Authorities, Label: s.Selector, Version: s.WorkerVersion}
	if len(s.Authorities) == 0 {
		filter.Archived = new(false)
	}
	return filter
}

var errNoSelection = &domain.FieldError{Field: "<authority>", Problem: "is missing", Fix: "name a worker, or use --selector or --worker-version"}

// workers fails unless some match, and every name does.
func (s Selection) workers(ctx context.Context, api *client.Client) ([]client.Worker, error) {
	workers, err := api.Workers(ctx, new(s.filter()))
	missing := slices.DeleteFunc(slices.Clone(s.Authorities), func(authority string) bool {
		return slices.ContainsFunc(workers, func(w client.Worker) bool { return w.Authority == authority })
	})
	switch {
	case err != nil:
		return nil, err
	case len(missing) > 0:
		return nil, noSuchWorker(missing...)
	case len(workers) == 0:
		return nil, fmt.Errorf("no worker matches %s, unless it is archived; `rollcall workers` shows labels and versions", domain.Excerpt(strings.Join(slices.Concat(s.Selector, s.WorkerVersion), " ")))
	}
	return workers, nil
}

// warnOfUnserved leaves a failure for the change itself to report.
func (s Selection) warnOfUnserved(ctx context.Context, api *client.Client, log *slog.Logger) {
	kinds, _ := api.Unserved(ctx, s.filter())
	for _, kind := range kinds {
		log.Warn("this leaves no worker for new apps of one kind", "protocol", lower(kind.Protocol), "traffic", lower(kind.Traffic))
	}
}
