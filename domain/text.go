package domain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const excerptRunes = 64

// Excerpt quotes the start of untrusted text, so that it is safe in a message.
func Excerpt(text string) string {
	if utf8.RuneCountInString(text) <= excerptRunes {
		return strconv.Quote(text)
	}
	return strconv.Quote(string([]rune(text)[:excerptRunes])) + "…"
}

// Storable returns text as a database can hold it: valid UTF-8 without NUL, of
// at most maxRunes characters.
func Storable(text string, maxRunes int) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if utf8.RuneCountInString(text) > maxRunes {
		return string([]rune(text)[:maxRunes-1]) + "…"
	}
	return text
}

// CheckText refuses what a text column of maxRunes characters cannot hold.
func CheckText(field, text string, maxRunes int) error {
	switch {
	case !utf8.ValidString(text):
		return &FieldError{field, "is not valid UTF-8", "encode it as UTF-8"}
	case strings.IndexByte(text, 0) >= 0:
		return &FieldError{field, "holds a NUL character", "remove it"}
	case len(text) > maxRunes && utf8.RuneCountInString(text) > maxRunes:
		return &FieldError{
			field,
			fmt.Sprintf("has %d characters", utf8.RuneCountInString(text)),
			fmt.Sprintf("shorten it to %d", maxRunes),
		}
	}
	return nil
}

// checkName is CheckText for text that must be present and fit on one line.
func checkName(field, name string, maxRunes int) error {
	if strings.TrimSpace(name) == "" {
		return &FieldError{field, "is missing", "set it"}
	}
	if err := CheckText(field, name, maxRunes); err != nil {
		return err
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return &FieldError{field, Excerpt(name) + " holds a control character", "remove it"}
	}
	return nil
}
