package transport

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestHalfSentRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a arrivals
		large := strings.Repeat("x", maxRequestBytes)
		rest, end := io.Pipe()
		for range maxArrivingBytes / maxRequestBytes {
			go func() { _, _ = a.readAll(io.MultiReader(strings.NewReader(large), rest)) }()
		}
		synctest.Wait()
		if _, err := a.readAll(strings.NewReader(large)); !errors.Is(err, errCrowded) {
			t.Errorf("one more large request: %v", err)
		}
		if _, err := a.readAll(strings.NewReader("small")); err != nil {
			t.Errorf("a small request: %v", err)
		}
		end.Close()
		synctest.Wait()
		if got, err := a.readAll(strings.NewReader(large)); err != nil || string(got) != large {
			t.Errorf("after the others have arrived: %d bytes, %v", len(got), err)
		}
	})
}
