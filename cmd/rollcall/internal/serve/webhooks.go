package serve

import (
	"errors"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/webhook"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

type webhooks struct {
	urls   []string
	secret string
}

func readWebhooks(now cli.Flags) (w webhooks, err error) {
	if w.urls, err = now.List("webhook"); err == nil {
		w.secret, err = now.Secret("webhook-secret")
	}
	return w, err
}

func (c *Coordinator) newSinks(files *cli.Files) (all []ports.Sink, _ error) {
	first, err := readWebhooks(files.AtStart())
	if err != nil {
		return nil, err
	}
	config := webhook.Config{Secret: first.secret}
	for _, kind := range c.WebhookKind {
		config.Kinds = append(config.Kinds, domain.EventKind(strings.ToUpper(string(kind))))
	}
	var sinks []*webhook.Sink
	for _, config.URL = range first.urls {
		sink, err := webhook.New(config)
		if err != nil {
			return nil, err
		}
		sinks, all = append(sinks, sink), append(all, sink)
	}
	return all, cli.Follow(files, "webhook", readWebhooks, func(next webhooks) error {
		var faults []error
		if len(next.urls) != len(sinks) {
			faults = append(faults, &domain.FieldError{Field: "webhook", Problem: "has gained or lost a URL", Fix: "restart for that"})
		}
		for i, sink := range sinks[:min(len(sinks), len(next.urls))] {
			faults = append(faults, sink.SetCredentials(next.urls[i], next.secret))
		}
		return errors.Join(faults...)
	})
}
