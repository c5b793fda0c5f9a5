package domain

import (
	"cmp"
	"strings"
)

// AnnouncerVersionPrefix starts the version in a record that rollcall writes for a proxy
// whose own version it does not know.
const AnnouncerVersionPrefix = "rollcall/"

// Label is one of a worker's labels.
type Label struct{ Key, Value string }

// ParseLabel reads "key=value". Its error is a [*FieldError].
func ParseLabel(field, text string) (Label, error) {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" || strings.HasSuffix(key, "!") || strings.HasPrefix(value, "=") {
		return Label{}, &FieldError{field, Excerpt(text) + " is not a label", "write it as key=value"}
	}
	return Label{key, value}, CheckText(field, text, 2*maxLabelText+1)
}

// ValuesByKey groups labels. A worker matches them if it has one of the values of every key.
func ValuesByKey(labels []Label) map[string][]string {
	values := map[string][]string{}
	for _, label := range labels {
		values[label.Key] = append(values[label.Key], label.Value)
	}
	return values
}

func (w Worker) hasLabels(wanted []Label) bool {
	for key, values := range ValuesByKey(wanted) {
		if value, set := w.Labels[key]; !set || !anyOf(values, value) {
			return false
		}
	}
	return true
}

// described returns the worker with its Labels and Version up to date. An instance's
// version counts only when it is news, so that it never fights a bare record's.
func (w Worker) described(before Worker, bareVersion string) Worker {
	if len(w.Instances) > 0 {
		w.Labels = w.Instances[len(w.Instances)-1].Labels
	}
	if announced := w.announcedVersion(); announced != before.announcedVersion() || w.Version == "" {
		w.Version = cmp.Or(announced, w.Version)
	}
	w.Version = cmp.Or(bareVersion, w.Version)
	return w
}

func (w Worker) announcedVersion() string {
	if len(w.Instances) == 0 {
		return ""
	}
	version := w.Instances[len(w.Instances)-1].Version
	ofRelease1 := version == "devel" || strings.HasPrefix(version, "v0.0.0-")
	if ofRelease1 || strings.HasPrefix(version, AnnouncerVersionPrefix) {
		return ""
	}
	return version
}
