package redis

import (
	"fmt"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
)

// layout names the keys and channels of one service group.
type layout struct {
	group string
	db    int
}

// open returns a client for url, and the group's layout there.
func open(url, group string) (*client, layout, error) {
	group, err := record.Group(group)
	if err != nil {
		return nil, layout{}, err
	}
	c, err := newClient(url, 0)
	if err != nil {
		return nil, layout{}, err
	}
	return c, layout{group, c.db}, nil
}

func (l layout) key(instanceID string) string {
	return "service_discovery." + l.group + "." + instanceID
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

func (l layout) keyPattern() string { return globEscaper.Replace(l.key("")) + "*" }

func (l layout) keepalive(instanceID string) string {
	return "rollcall." + l.group + ".keepalive." + instanceID
}

// marker is the nth name that a shard's marker may have.
func (l layout) marker(n int) string {
	if n == 0 {
		return "rollcall." + l.group + ".marker"
	}
	return fmt.Sprintf("rollcall.%s.marker.%d", l.group, n)
}

// hintChannel names the database, since all of them share their channels.
func (l layout) hintChannel() string { return fmt.Sprintf("rollcall.%s.hints.%d", l.group, l.db) }

// quietChannel carries nothing: a subscription to it only shows that Redis is there.
func (l layout) quietChannel() string { return "rollcall." + l.group + ".monitor" }

func (l layout) keyspacePrefix() string { return fmt.Sprintf("__keyspace@%d__:", l.db) }

// notice is a message on the hint channel.
type notice struct {
	Event     string `json:"event"`
	ID        string `json:"id"`
	Authority string `json:"authority"`
	// Reason is that of a goodbye.
	Reason domain.Reason `json:"reason,omitempty"`
}

const (
	announceEvent = "announce"
	goodbyeEvent  = "goodbye"
)
