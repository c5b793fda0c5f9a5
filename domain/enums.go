package domain

import (
	"cmp"
	"slices"
	"strings"
)

// Status says whether traffic may be sent to a worker.
type Status string

// The values of the workers.status column.
const (
	Alive      Status = "ALIVE"
	Lost       Status = "LOST"
	Terminated Status = "TERMINATED"
)

// Source is a kind of place that evidence of workers comes from. An adapter may
// bring a value of its own, in capitals.
type Source string

// The built-in sources.
const (
	SourceRedis  Source = "REDIS"
	SourceEtcd   Source = "ETCD"
	SourceDirect Source = "DIRECT"
)

// compareSources lists Redis and etcd first, other registries by name, and DIRECT last.
func compareSources(a, b Source) int {
	rank := map[Source]int{SourceRedis: -2, SourceEtcd: -1, SourceDirect: 1}
	return cmp.Or(rank[a]-rank[b], cmp.Compare(a, b))
}

// FrontendMode says how a worker gives each app an address.
type FrontendMode string

// The frontend modes, spelled as Backend.AI's database does.
const (
	PortMode     FrontendMode = "PORT"
	WildcardMode FrontendMode = "WILDCARD_DOMAIN"
)

// Protocol is what a worker proxies.
type Protocol string

// The protocols, spelled as Backend.AI's database does.
const (
	HTTP    Protocol = "HTTP"
	GRPC    Protocol = "GRPC"
	HTTP2   Protocol = "HTTP2"
	TCP     Protocol = "TCP"
	Preopen Protocol = "PREOPEN"
	VNC     Protocol = "VNC"
	RDP     Protocol = "RDP"
)

// TrafficKind is a kind of app that a worker accepts.
type TrafficKind string

// The traffic kinds, spelled as Backend.AI's database does.
const (
	Interactive TrafficKind = "INTERACTIVE"
	Inference   TrafficKind = "INFERENCE"
)

// Unknown stands for a frontend mode, protocol or traffic kind that only a row of
// Backend.AI's has. A spec keeps the row's own word, and a filter takes this one.
const Unknown = "UNKNOWN"

// FrontendModes lists the known modes.
func FrontendModes() []FrontendMode { return slices.Clone(frontendModes) }

// Protocols lists the known protocols.
func Protocols() []Protocol { return slices.Clone(protocols) }

// OrUnknown is the mode if it is known, and else [Unknown].
func (m FrontendMode) OrUnknown() FrontendMode { return orUnknown(m, frontendModes) }

// OrUnknown is the protocol if it is known, and else [Unknown].
func (p Protocol) OrUnknown() Protocol { return orUnknown(p, protocols) }

// OrUnknown is the kind if it is known, and else [Unknown].
func (k TrafficKind) OrUnknown() TrafficKind { return orUnknown(k, trafficKinds) }

func orUnknown[E ~string](value E, known []E) E {
	if slices.Contains(known, value) {
		return value
	}
	return Unknown
}

// DirectPhase is how far direct registration has been phased out.
type DirectPhase string

// The phases, in the order in which an operator goes through them.
const (
	DirectEnabled    DirectPhase = "ENABLED"
	DirectDeprecated DirectPhase = "DEPRECATED"
	DirectDisabled   DirectPhase = "DISABLED"
)

var (
	frontendModes = []FrontendMode{PortMode, WildcardMode}
	protocols     = []Protocol{HTTP, GRPC, HTTP2, TCP, Preopen, VNC, RDP}
	trafficKinds  = []TrafficKind{Interactive, Inference}
	pythonEnums   = []string{"AppMode", "FrontendMode", "ProxyProtocol"}
	directPhases  = []DirectPhase{DirectEnabled, DirectDeprecated, DirectDisabled}
)

// Wire is the mode as Backend.AI's records and REST bodies spell it.
func (m FrontendMode) Wire() string {
	if m == WildcardMode {
		return "wildcard"
	}
	return strings.ToLower(string(m))
}

// Wire is the protocol as Backend.AI's records and REST bodies spell it.
func (p Protocol) Wire() string {
	if p == HTTP2 {
		return "h2"
	}
	return strings.ToLower(string(p))
}

// Wire is the kind as Backend.AI's records and REST bodies spell it.
func (k TrafficKind) Wire() string { return strings.ToLower(string(k)) }

// Wire is the phase as the --direct-registration flag spells it.
func (p DirectPhase) Wire() string { return strings.ToLower(string(p)) }

// ParseFrontendMode accepts a mode's name or wire value, in any letter case.
func ParseFrontendMode(text string) (FrontendMode, error) {
	return parseEnum("frontend_mode", text, frontendModes)
}

// ParseProtocol accepts a protocol's name or wire value, in any letter case.
func ParseProtocol(text string) (Protocol, error) {
	return parseEnum("protocol", text, protocols)
}

// ParseTrafficKind accepts a kind's name in any letter case.
func ParseTrafficKind(text string) (TrafficKind, error) {
	return parseEnum("accepted_traffics", text, trafficKinds)
}

// ParseDirectPhase accepts a phase's name in any letter case.
func ParseDirectPhase(text string) (DirectPhase, error) {
	return parseEnum("direct-registration", text, directPhases)
}

type wireEnum interface {
	~string
	Wire() string
}

// parseEnum also takes Python's "AppMode.INFERENCE", which names its class.
func parseEnum[E wireEnum](field, text string, values []E) (E, error) {
	word := strings.TrimSpace(text)
	if class, member, _ := strings.Cut(word, "."); slices.Contains(pythonEnums, class) {
		word = member
	}
	for _, value := range values {
		if strings.EqualFold(word, string(value)) || strings.EqualFold(word, value.Wire()) {
			return value, nil
		}
	}
	return "", unknownEnum(field, text, values)
}

func unknownEnum[E wireEnum](field, text string, values []E) error {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = value.Wire()
	}
	problem := Excerpt(text) + " is not known"
	if text == "" {
		problem = "is missing"
	}
	return &FieldError{field, problem, "use one of " + strings.Join(words, ", ")}
}
