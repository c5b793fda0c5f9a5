package client

import (
	"reflect"
	"strings"
	"time"
)

// These types are spelled as in the schema, and their JSON is what scripts read.

type Worker struct {
	ID                  string      `json:"id"`
	RowID               string      `json:"rowId"`
	Authority           string      `json:"authority"`
	Status              string      `json:"status"`
	StatusChangedAt     *time.Time  `json:"statusChangedAt"`
	StatusReason        *string     `json:"statusReason"`
	StatusExplanation   string      `json:"statusExplanation"`
	Held                bool        `json:"held"`
	Mirrored            bool        `json:"mirrored"`
	Cordoned            bool        `json:"cordoned"`
	Cordon              *Cordon     `json:"cordon"`
	CanTakeApp          bool        `json:"canTakeApp"`
	DiscoverySources    []string    `json:"discoverySources"`
	DirectOnly          bool        `json:"directOnly"`
	Hostname            string      `json:"hostname"`
	APIPort             int         `json:"apiPort"`
	Protocol            string      `json:"protocol"`
	FrontendMode        string      `json:"frontendMode"`
	TLSListen           bool        `json:"tlsListen"`
	TLSAdvertised       bool        `json:"tlsAdvertised"`
	PortRange           *PortRange  `json:"portRange"`
	WildcardDomain      *string     `json:"wildcardDomain"`
	WildcardTrafficPort *int        `json:"wildcardTrafficPort"`
	AcceptedTraffics    []string    `json:"acceptedTraffics"`
	FilteredAppsOnly    bool        `json:"filteredAppsOnly"`
	AppFilters          []AppFilter `json:"appFilters"`
	AvailableSlots      *int        `json:"availableSlots"`
	OccupiedSlots       int         `json:"occupiedSlots"`
	Nodes               int         `json:"nodes"`
	Instances           []Instance  `json:"instances"`
	Warnings            []Warning   `json:"warnings"`
	LastSeenAt          *time.Time  `json:"lastSeenAt"`
	CreatedAt           time.Time   `json:"createdAt"`
	UpdatedAt           time.Time   `json:"updatedAt"`
}

type Cordon struct {
	Reason    string     `json:"reason"`
	CreatedAt time.Time  `json:"createdAt"`
	ExpiresAt *time.Time `json:"expiresAt"`
}

type PortRange struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

type AppFilter struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type Instance struct {
	InstanceID      string     `json:"instanceId"`
	Source          string     `json:"source"`
	Version         *string    `json:"version"`
	LastHeartbeatAt *time.Time `json:"lastHeartbeatAt"`
}

type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type Event struct {
	Cursor         string    `json:"cursor"`
	Kind           string    `json:"kind"`
	WorkerID       string    `json:"workerId"`
	Authority      string    `json:"authority"`
	PreviousStatus *string   `json:"previousStatus"`
	Status         string    `json:"status"`
	Reason         *string   `json:"reason"`
	Source         *string   `json:"source"`
	ChangedFields  []string  `json:"changedFields"`
	Note           *string   `json:"note"`
	OccurredAt     time.Time `json:"occurredAt"`
}

type Status struct {
	Health              string           `json:"health"`
	ServiceGroup        string           `json:"serviceGroup"`
	Backends            []Backend        `json:"backends"`
	AliveWorkers        int              `json:"aliveWorkers"`
	LostWorkers         int              `json:"lostWorkers"`
	TerminatedWorkers   int              `json:"terminatedWorkers"`
	CordonedWorkers     int              `json:"cordonedWorkers"`
	HeldWorkers         int              `json:"heldWorkers"`
	RejectedRecords     []RejectedRecord `json:"rejectedRecords"`
	RejectedRecordCount int              `json:"rejectedRecordCount"`
	BareRecords         []BareRecord     `json:"bareRecords"`
	BareRecordCount     int              `json:"bareRecordCount"`
	Migration           Migration        `json:"migration"`
	Leader              bool             `json:"leader"`
	DatabaseError       *string          `json:"databaseError"`
	WriteError          *string          `json:"writeError"`
	LastSyncAt          *time.Time       `json:"lastSyncAt"`
	ServerTime          time.Time        `json:"serverTime"`
}

type Backend struct {
	Source        string     `json:"source"`
	Address       string     `json:"address"`
	Health        string     `json:"health"`
	Records       int        `json:"records"`
	LastSuccessAt *time.Time `json:"lastSuccessAt"`
	LastError     *string    `json:"lastError"`
	Hints         *string    `json:"hints"`
	Hold          *Hold      `json:"hold"`
}

type Hold struct {
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

type RejectedRecord struct {
	Source    string  `json:"source"`
	Key       string  `json:"key"`
	Authority *string `json:"authority"`
	Reason    string  `json:"reason"`
}

type BareRecord struct {
	Source    string `json:"source"`
	Key       string `json:"key"`
	Authority string `json:"authority"`
	Advice    string `json:"advice"`
}

type Migration struct {
	Phase                 string  `json:"phase"`
	NextPhase             *string `json:"nextPhase"`
	NextPhaseSafe         bool    `json:"nextPhaseSafe"`
	DirectOnlyWorkers     int     `json:"directOnlyWorkers"`
	DiscoveredOnlyWorkers int     `json:"discoveredOnlyWorkers"`
	BothWorkers           int     `json:"bothWorkers"`
	MirroredWorkers       int     `json:"mirroredWorkers"`
}

type Refresh struct {
	Added     int    `json:"added"`
	Updated   int    `json:"updated"`
	Recovered int    `json:"recovered"`
	Lost      int    `json:"lost"`
	Status    Status `json:"status"`
}

// selection is the GraphQL selection set that fills a T.
func selection[T any]() string { return selectionOf(reflect.TypeFor[T]()) }

func selectionOf(t reflect.Type) string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]() {
		return ""
	}
	var fields []string
	for field := range t.Fields() {
		fields = append(fields, field.Tag.Get("json")+selectionOf(field.Type))
	}
	return "{" + strings.Join(fields, " ") + "}"
}
