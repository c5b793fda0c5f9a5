package main_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/webui"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
)

const repository = "../.."

var (
	graphQLBlock   = regexp.MustCompile("(?s)```graphql\n(.*?)```")
	codeBlock      = regexp.MustCompile("(?s)```.*?```")
	markdownLink   = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading        = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor    = regexp.MustCompile(`[^\pL\pN _-]`)
	namedAuthority = regexp.MustCompile(`authority: (?:String!? = )?\[?"([^"]+)"`)
)

// manual returns the text of each page, by path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(repository + "/docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, repository+"/README.md", repository+"/docs/deploy/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Error(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestLinksInTheDocsResolve(t *testing.T) {
	for path, text := range manual(t) {
		for _, match := range markdownLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			link, err := url.Parse(match[1])
			if err != nil || link.IsAbs() {
				continue
			}
			target := path
			if link.Path != "" {
				target = filepath.Join(filepath.Dir(path), link.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link.Fragment != "" && !slices.Contains(anchors(t, target), link.Fragment) {
				t.Errorf("%s: %s has no heading #%s", path, target, link.Fragment)
			}
		}
	}
}

func anchors(t *testing.T, path string) (names []string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestConfigurationPageListsExactlyTheFlags(t *testing.T) {
	t.Parallel()
	var flags []string
	for command := range strings.FieldsSeq(succeed(t, "__complete", "")) {
		flags = append(flags, strings.Fields(succeed(t, "__complete", command, "--"))...)
	}
	documented := regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(manual(t)[repository+"/docs/configuration.md"], -1)
	for _, flag := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(flags, documented)))) {
		if exists, listed := slices.Contains(flags, flag), slices.Contains(documented, flag); exists != listed {
			t.Errorf("%s: exists = %v, but in docs/configuration.md = %v", flag, exists, listed)
		}
	}
}

func TestEveryExampleOperationRuns(t *testing.T) {
	t.Parallel()
	examples := map[string]string{}
	for _, tab := range webui.Tabs() {
		examples["playground tab "+tab.Name] = tab.Query
	}
	for path, text := range manual(t) {
		for n, match := range graphQLBlock.FindAllStringSubmatch(text, -1) {
			examples[fmt.Sprintf("%s, block %d", filepath.Base(path), n+1)] = match[1]
		}
	}
	c := harness.StartCoordinator(t, "--discovery", etcdtest.Start(t).URL(), "--direct-timeout", "1h")
	for name, example := range examples {
		// Apps are refused only once the operation has been found valid.
		if err := runExample(t, c, example); err != nil && err.Error() != domain.ErrAppsUnknown.Error() {
			t.Errorf("%s: %v\n%s", name, err, example)
		}
	}
}

// runExample makes the workers that the example names, and a subscription's events.
func runExample(t *testing.T, c *harness.Coordinator, example string) error {
	document, err := parser.ParseQuery(&ast.Source{Input: example})
	if err != nil {
		return err
	}
	if len(document.Operations) != 1 {
		return fmt.Errorf("has %d operations, and could not be pasted as it is", len(document.Operations))
	}
	authorities := []string{"edge-1"}
	for _, match := range namedAuthority.FindAllStringSubmatch(example, -1) {
		authorities = append(authorities, match[1])
	}
	var id string
	for _, authority := range authorities {
		id = c.Register(authority, 10201)
	}
	cursor, err := c.Client.EventCursor(t.Context())
	if err != nil {
		return err
	}
	operation, variables := document.Operations[0], client.Variables{}
	samples := client.Variables{"authority": "edge-1", "id": id, "reason": "an example", "after": cursor, "cursor": cursor, "expiresAt": time.Now().Add(time.Hour)}
	for _, variable := range operation.VariableDefinitions {
		if variable.Type.NonNull && variable.DefaultValue == nil {
			variables[variable.Variable] = samples[variable.Variable]
		}
	}
	if operation.Operation != ast.Subscription {
		c.Await("an answer to "+example, func() bool {
			err = c.Client.Do(t.Context(), example, variables, nil)
			return client.Code(err) != client.Unavailable
		})
		return err
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := make(chan error, 1)
	go func() {
		for data, err := range c.Client.Subscribe(ctx, example, variables) {
			if data != nil || err != nil {
				first <- err
				return
			}
		}
	}()
	c.Await("a result of "+example, func() bool {
		for _, authority := range authorities {
			c.Deregister(c.Register(authority, 10202))
			c.Register(authority, 10201)
		}
		return len(first) > 0
	})
	return <-first
}
