package harness

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Reply is a whole HTTP response.
type Reply struct {
	Status int
	// ContentType has no parameters.
	ContentType string
	Body        string
}

// Send makes one request with a JSON body, and follows no redirect. Its headers are
// name, value, name, value….
func Send(ctx context.Context, method, url, body string, headers ...string) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	contentType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return Reply{response.StatusCode, contentType, string(text)}, err
}
