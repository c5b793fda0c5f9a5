package webui

import (
	"embed"
	"encoding/json"
	"io/fs"
	"path"
	"strings"
)

//go:embed tabs/*.graphql
var tabs embed.FS

// Tab is one of the examples that the playground opens on.
type Tab struct {
	// Name is short and unique.
	Name string `json:"name"`
	// Query is a document with one operation, which needs no variables.
	Query string `json:"query"`
}

// Tabs returns the playground's examples, in the order in which it shows them.
func Tabs() []Tab {
	var list []Tab
	for _, file := range must(fs.Glob(tabs, "tabs/*.graphql")) {
		_, name, _ := strings.Cut(strings.TrimSuffix(path.Base(file), ".graphql"), "-")
		list = append(list, Tab{Name: name, Query: string(must(tabs.ReadFile(file)))})
	}
	return list
}

func tabsJSON() []byte { return must(json.Marshal(Tabs())) }
