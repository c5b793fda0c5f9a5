package domain

import (
	"strconv"
	"strings"
)

// Cursor is a place in one database's event log: just after event Seq.
type Cursor struct {
	// Log is the random name of the log, in letters and digits.
	Log string
	Seq int64
}

// IsZero reports whether the cursor names no place.
func (c Cursor) IsZero() bool { return c == Cursor{} }

// String is the opaque form that clients hold; it is empty for the zero cursor.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	return c.Log + "-" + strconv.FormatInt(c.Seq, 10)
}

// ParseCursor reverses [Cursor.String]. Its error is a [*FieldError] for field.
func ParseCursor(field, text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	log, number, _ := strings.Cut(text, "-")
	seq, err := strconv.ParseUint(number, 10, 63)
	if err != nil || log == "" {
		return Cursor{}, &FieldError{field, Excerpt(text) + " is not an event cursor", "pass the cursor of an event, or an eventCursor"}
	}
	return Cursor{Log: log, Seq: int64(seq)}, nil
}

// LogSpan is the part of the event log that is still kept.
type LogSpan struct {
	// Head is just after the latest event.
	Head Cursor
	// Pruned is the number of the latest event that retention has removed.
	Pruned int64
}

// Holds reports whether every event after cursor can still be read.
func (s LogSpan) Holds(cursor Cursor) bool {
	return cursor.Log == s.Head.Log && s.Pruned <= cursor.Seq && cursor.Seq <= s.Head.Seq
}
