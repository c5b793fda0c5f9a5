package cli

import (
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Secret returns the value of --flag, or the content of --flag-file without the
// white space around it.
func Secret(flag, value, path string) (string, error) {
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", &domain.FieldError{Field: flag, Problem: "is set together with --" + flag + "-file", Fix: "keep one"}
	}
	text, err := readText(path)
	if err != nil {
		return "", &domain.FieldError{Field: flag + "-file", Problem: err.Error(), Fix: "name a readable file that holds the secret"}
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", &domain.FieldError{Field: flag + "-file", Problem: path + " is empty", Fix: "write the secret in it"}
	}
	return text, nil
}
