package cli

import (
	"regexp"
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

var comment = regexp.MustCompile(`(^|\s)#.*`)

// Tokens is [Secret] for a file that may hold several, one on each line, and comments that start
// with #. The first is the one to send, and is empty if there is none.
func Tokens(read reload.Read, flag, value, path string) ([]string, error) {
	text, err := Secret(read, flag, value, path)
	// Release 1 took a whole file as the secret, and a generated one may have a # anywhere.
	wholeFile := flag != "operator-token" && !strings.Contains(text, "\n") && !strings.HasPrefix(text, "# ")
	if err != nil || path == "" || wholeFile {
		return []string{text}, err
	}
	var tokens []string
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(line, "\ufeff") // where files were joined
		if line = strings.TrimSpace(comment.ReplaceAllString(line, "")); line != "" {
			tokens = append(tokens, line)
		}
	}
	if len(tokens) == 0 {
		return []string{""}, &domain.FieldError{Field: flag + "-file", Problem: path + " has only comments", Fix: "write a token on a line of its own"}
	}
	return tokens, nil
}

// AsText returns a read that also takes files as other systems' editors save them.
func AsText(read reload.Read) reload.Read {
	return func(path string) ([]byte, error) {
		text, err := readText(read, path)
		return []byte(text), err
	}
}
