package transport

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// A request up to smallRequestBytes costs no more than its connection does.
	smallRequestBytes = 16 << 10
	// maxArrivingBytes bounds the rest of the larger ones, while they arrive.
	maxArrivingBytes = 32 << 20
)

var errCrowded = fmt.Errorf("%w: too many large requests are arriving; try again", domain.ErrUnavailable)

// arrivals keeps slow clients from filling the memory with half-sent requests.
type arrivals struct{ bytes atomic.Int64 }

func (a *arrivals) readAll(r io.Reader) ([]byte, error) {
	var request bytes.Buffer
	for {
		if _, err := io.CopyN(&request, r, smallRequestBytes); err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
			return request.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
		defer a.bytes.Add(-smallRequestBytes)
		if a.bytes.Add(smallRequestBytes) > maxArrivingBytes {
			return nil, errCrowded
		}
	}
}
