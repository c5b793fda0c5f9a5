package cli

import (
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Secret returns the value of --flag, or the content of --flag-file without the
// white space around it.
func Secret(read reload.Read, flag, value, path string) (string, error) {
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", &domain.FieldError{Field: flag, Problem: "is set together with --" + flag + "-file", Fix: "keep one"}
	}
	text, err := readText(read, path)
	if err != nil {
		return "", &domain.FieldError{Field: flag + "-file", Problem: err.Error(), Fix: "name a readable file that holds the secret, or give the secret itself to --" + flag}
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", &domain.FieldError{Field: flag + "-file", Problem: path + " is empty", Fix: "write the secret in it"}
	}
	return text, nil
}

// Lines splits a secret that holds several, one on each line. The first is the one to use,
// and is empty if there is none.
func Lines(secret string) []string {
	lines := strings.Split(secret, "\n")
	for i := range lines {
		if len(lines) > 1 {
			lines[i] = strings.TrimSpace(lines[i])
		}
	}
	return lines
}

// AsText returns a read that also takes files as other systems' editors save them.
func AsText(read reload.Read) reload.Read {
	return func(path string) ([]byte, error) {
		text, err := readText(read, path)
		return []byte(text), err
	}
}
