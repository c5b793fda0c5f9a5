package cli

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Word is an item of a slice flag with an enum tag, read in any letter case.
type Word string

func (w *Word) UnmarshalText(text []byte) error {
	*w = Word(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

func popText(ctx *kong.DecodeContext, kind string) (string, error) {
	token, err := ctx.Scan.PopValue(kind)
	return strings.TrimSpace(token.String()), err
}

func decodeEnum(ctx *kong.DecodeContext, target reflect.Value) error {
	text, err := popText(ctx, "word")
	if err != nil {
		return err
	}
	word := strings.ToLower(text)
	if !ctx.Value.EnumMap()[word] {
		return fmt.Errorf("%s is not known; use one of %s", domain.Excerpt(text), strings.Join(ctx.Value.EnumSlice(), ", "))
	}
	target.SetString(word)
	return nil
}

// decodeSecret differs from kong's in not quoting a value that starts with a hyphen, as PEM does.
func decodeSecret(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("text")
	if err != nil {
		return fmt.Errorf("needs a value; write one that starts with a hyphen as --%s=%s", ctx.Value.Name, ctx.Value.Flag.PlaceHolder)
	}
	target.SetString(token.String())
	return nil
}

// decodeInt differs from kong's in reading 010 as ten.
func decodeInt(ctx *kong.DecodeContext, target reflect.Value) error {
	text, err := popText(ctx, "number")
	if err != nil {
		return err
	}
	least := 0
	if ctx.Value.Tag.Has("positive") {
		least = 1
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least {
		return fmt.Errorf("%s is not a whole number of %d or more", domain.Excerpt(text), least)
	}
	target.SetInt(int64(number))
	return nil
}

func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	text, err := popText(ctx, "duration")
	if err != nil {
		return err
	}
	duration, ok := parseDuration(text)
	if !ok {
		return fmt.Errorf("%s is not a duration; write 500ms, 10s, 5m, 2h, 7d or a number of seconds", domain.Excerpt(text))
	}
	if duration < 0 || duration == 0 && !ctx.Value.Tag.Has("zero") {
		return fmt.Errorf("%s is too short; use a positive duration", domain.Excerpt(text))
	}
	target.SetInt(int64(duration))
	return nil
}

var secondsOrDays = regexp.MustCompile(`^(-?[0-9.]+) ?(d?)$`)

func parseDuration(text string) (time.Duration, bool) {
	scale := time.Duration(1)
	switch match := secondsOrDays.FindStringSubmatch(text); {
	case match == nil:
	case match[2] == "d":
		text, scale = match[1]+"h", 24
	default:
		text = match[1] + "s"
	}
	duration, err := time.ParseDuration(unitGap.ReplaceAllString(text, "$1$2"))
	scaled := time.Duration(int64(duration) * int64(scale))
	return scaled, err == nil && scaled/scale == duration
}

// unitGap matches the spaces of "1m 30 s", but not that of "1 000s".
var unitGap = regexp.MustCompile(`([a-z]) +| +([a-z])`)
