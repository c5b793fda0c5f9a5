package serve

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Storage is the flags that say where a coordinator reads and writes.
type Storage struct {
	Database       string   `default:"sqlite:rollcall.db" group:"Database and registries" help:"postgres://… or sqlite:PATH. It is migrated at start."`
	Discovery      []string `placeholder:"URL" group:"Database and registries" help:"Registry to list, such as redis://host:6379/0 or etcd://h1:2379,h2:2379/local. Repeatable."`
	Attach         bool     `group:"Backend.AI" help:"Share the database of Backend.AI's own coordinator."`
	BackendAIRedis string   `name:"backendai-redis" placeholder:"URL" group:"Backend.AI" help:"Backend.AI's liveness database, such as redis://host:6379/2. Needed with --attach."`
	Upstream       string   `placeholder:"URL" group:"Backend.AI" help:"Backend.AI's coordinator, for the /api/ routes that are not ours."`
}

// Settings is the flags that the coordinator and dev commands share.
type Settings struct {
	Listen       string    `default:"127.0.0.1:10200" group:"Listener" help:"Host and port. Any other than loopback needs a secret."`
	TLSCert      string    `placeholder:"FILE" group:"Listener" help:"PEM certificate; turns TLS on."`
	TLSKey       string    `placeholder:"FILE" group:"Listener" help:"PEM key of --tls-cert."`
	TLSClientCA  string    `placeholder:"FILE" group:"Listener" help:"Require client certificates that these PEM authorities signed."`
	TrustedProxy []network `sep:"," placeholder:"CIDR" group:"Listener" help:"Reverse proxy whose X-Forwarded-For is believed. Repeatable."`
	PprofListen  string    `placeholder:"ADDR" group:"Listener" help:"Serve Go's profiler on this loopback host and port."`

	MaxSubscriptions              int           `default:"20000" positive:"" group:"Subscriptions" help:"Most subscriptions at once."`
	MaxSubscriptionsPerConnection int           `default:"100" positive:"" group:"Subscriptions" help:"Most operations at once on one WebSocket."`
	SubscriberTimeout             time.Duration `default:"30s" group:"Subscriptions" help:"How long a subscriber may stop reading, or leave pings unanswered."`

	APISecret         string   `placeholder:"SECRET" group:"Access" help:"Token for full access."`
	APISecretFile     string   `placeholder:"FILE" group:"Access" help:"File that holds the API secret."`
	OperatorToken     string   `placeholder:"SECRET" group:"Access" help:"Token for queries and changes, but not for registration or Backend.AI's routes."`
	OperatorTokenFile string   `placeholder:"FILE" group:"Access" help:"File that holds operator tokens, one on each line."`
	ReadToken         string   `placeholder:"SECRET" group:"Access" help:"Token for queries, subscriptions and metrics."`
	ReadTokenFile     string   `placeholder:"FILE" group:"Access" help:"File that holds read tokens, one on each line."`
	AllowOrigin       []string `placeholder:"ORIGIN" group:"Access" help:"Page that may embed or call us, such as https://admin.example.com. Repeatable."`

	ServiceGroup       string        `default:"appproxy-worker" group:"Reconciliation" help:"Group under which workers announce."`
	PollInterval       time.Duration `default:"10s" group:"Reconciliation" help:"Time between polls of each registry."`
	StaleAfter         time.Duration `default:"300s" group:"Reconciliation" help:"How long a record with no TTL or lease counts without a new heartbeat."`
	LossGrace          time.Duration `default:"90s" zero:"" group:"Reconciliation" help:"How long missing workers keep their status after a registry's outage."`
	DirectRegistration string        `enum:"enabled,deprecated,disabled" default:"enabled" group:"Reconciliation" help:"One of ${enum}."`
	DirectTimeout      time.Duration `default:"30s" group:"Reconciliation" help:"How long a directly registered instance counts without a heartbeat."`
	EventRetention     time.Duration `default:"30d" group:"Reconciliation" help:"How long events are kept."`
	MaxRecords         int           `default:"250000" positive:"" group:"Reconciliation" help:"Most records in one backend."`

	Probe         []network     `sep:"," placeholder:"CIDR" group:"Probes" help:"Network in which the leader may probe workers, to know of a crash at once. Repeatable."`
	ProbeInterval time.Duration `default:"1s" group:"Probes" help:"Time between requests to one worker. It stretches to keep to 1,000 requests a second."`
	ProbeTimeout  time.Duration `default:"3s" group:"Probes" help:"How long a worker may take to answer."`

	Webhook           []string   `placeholder:"URL" group:"Webhooks" help:"Endpoint to post events to. Repeatable."`
	WebhookSecret     string     `placeholder:"SECRET" group:"Webhooks" help:"Signing secret: whsec_ and the base64 of 24 or more random bytes."`
	WebhookSecretFile string     `placeholder:"FILE" group:"Webhooks" help:"File that holds the signing secret."`
	WebhookKind       []cli.Word `sep:"," enum:"status,spec,cordon,instances" default:"status,spec,cordon" group:"Webhooks" help:"Events to post: any of ${enum}."`
}

// network is a CIDR, or one address.
type network netip.Prefix

func (n *network) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(written)
	if address, notOne := netip.ParseAddr(written); notOne == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%s is not a network; write 10.0.0.0/8 or 10.0.0.1", domain.Excerpt(written))
	}
	*n = network(prefix.Masked())
	return nil
}

func prefixesOf(networks []network) (prefixes []netip.Prefix) {
	for _, n := range networks {
		prefixes = append(prefixes, netip.Prefix(n))
	}
	return prefixes
}
