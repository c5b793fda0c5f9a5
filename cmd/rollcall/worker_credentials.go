package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func (c *workerCommand) followCredentials(files *cli.Files, announcers []ports.Announcer, registrars []*direct.Registrar) error {
	return errors.Join(
		cli.Follow(files, "discovery", c.readDiscovery, func(urls []string) error { return discovery.SetURLs(announcers, urls) }),
		cli.Follow(files, "api-secret", c.readSecret, func(secret string) error {
			if secret == "" {
				return &domain.FieldError{Field: "api-secret", Problem: "cannot be removed while we run", Fix: "restart for that"}
			}
			for _, registrar := range registrars {
				registrar.SetSecret(secret)
			}
			return nil
		}))
}

func (c *workerCommand) readSecret(now cli.Flags) (string, error) {
	if secret, err := now.Token("api-secret"); secret != "" || err != nil {
		return secret, err
	}
	stock, err := c.readStock(now)
	return stock.APISecret, err
}

func (c *workerCommand) readDiscovery(now cli.Flags) ([]string, error) {
	if urls, err := now.List("discovery"); len(urls) > 0 || err != nil {
		return urls, err
	}
	stock, err := c.readStock(now)
	if stock.RedisURL == "" {
		return nil, err
	}
	return []string{stock.RedisURL}, nil
}

// readEventURLs returns the worker's own Redis or, if that is not known, those of discovery.
func (c *workerCommand) readEventURLs(now cli.Flags) ([]string, error) {
	if stock, err := c.readStock(now); stock.RedisURL != "" || err != nil {
		return []string{stock.RedisURL}, err
	}
	urls, err := now.List("discovery")
	_, redisScheme, _ := redis.Backend()
	return slices.DeleteFunc(urls, func(url string) bool {
		return !strings.HasPrefix(strings.ToLower(strings.TrimSpace(url)), redisScheme)
	}), err
}

func (c *workerCommand) readStock(now cli.Flags) (backendai.WorkerConfig, error) {
	if c.BackendAIConfig == "" {
		return backendai.WorkerConfig{}, nil
	}
	now.DependOn(c.BackendAIConfig)
	return backendai.ReadWorkerConfig(c.BackendAIConfig)
}
