package resolver

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// workerIDPrefix follows Backend.AI, whose ids are "Type:uuid" in base64.
const workerIDPrefix = "Worker:"

func workerID(rowID uuid.UUID) string {
	return base64.StdEncoding.EncodeToString([]byte(workerIDPrefix + rowID.String()))
}

// parseWorkerID takes a bare row id too.
func parseWorkerID(id string) (uuid.UUID, bool) {
	if decoded, err := base64.StdEncoding.DecodeString(id); err == nil {
		if rowID, ours := strings.CutPrefix(string(decoded), workerIDPrefix); ours {
			id = rowID
		}
	}
	rowID, err := uuid.Parse(id)
	return rowID, err == nil
}

func badWorkerID(field, id string) error {
	return &domain.FieldError{Field: field, Problem: domain.Excerpt(id) + " is not a worker's id", Fix: "pass a worker's id or rowId, or use authority"}
}

// cursorParts lists the key's fields for JSON to read or to write.
func cursorParts(key *domain.SortKey) []any {
	return []any{&key.Authority, &key.Hostname, &key.Status, &key.StatusChangedAt, &key.OccupiedSlots, &key.Nodes, &key.CreatedAt}
}

func workerCursor(key domain.SortKey) string {
	encoded, _ := json.Marshal(cursorParts(&key)) // fails only on a year past 9999
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func parseWorkerCursor(field, cursor string) (*domain.SortKey, error) {
	if cursor == "" {
		return nil, nil
	}
	var key domain.SortKey
	parts := cursorParts(&key)
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(decoded, &parts) != nil || len(parts) != len(cursorParts(&key)) ||
		!slices.Contains([]domain.Status{domain.Alive, domain.Lost, domain.Terminated}, key.Status) {
		return nil, &domain.FieldError{Field: field, Problem: domain.Excerpt(cursor) + " is not a worker cursor", Fix: "pass the cursor of an edge, or one from pageInfo"}
	}
	return &key, nil
}
