package resolver

import (
	"encoding/base64"
	"testing"
)

// FuzzOpaque checks that an id or a cursor that is accepted names the same thing once it is written again.
func FuzzOpaque(f *testing.F) {
	f.Add("Worker:0b6c5d1e-2f3a-4b4c-8d5e-6f7a8b9c0d1e")
	f.Add(`["a","h","ALIVE","2026-01-02T03:04:05.678Z",1,2,"2026-01-02T03:04:05+09:00"]`)
	f.Fuzz(func(t *testing.T, content string) {
		for _, text := range []string{content, base64.StdEncoding.EncodeToString([]byte(content)), base64.RawURLEncoding.EncodeToString([]byte(content))} {
			if id, ok := parseWorkerID(text); ok {
				if again, ok := parseWorkerID(workerID(id)); !ok || again != id {
					t.Errorf("id %q is %v, and then %v", text, id, again)
				}
			}
			if key, _ := parseWorkerCursor("after", text); key != nil {
				if again, _ := parseWorkerCursor("after", workerCursor(*key)); again == nil || workerCursor(*again) != workerCursor(*key) {
					t.Errorf("cursor %q is %+v, and then %+v", text, key, again)
				}
			}
		}
	})
}
