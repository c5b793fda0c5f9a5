package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/domain"
)

const defaultAPIPort = 10201

// offerFlags describe the worker. None has a default tag, since a flag that is
// not given must leave the value from --backendai-config.
type offerFlags struct {
	Authority           string    `placeholder:"NAME" group:"The worker" help:"Its unique name. Required, unless --bridge or --backendai-config gives it."`
	Hostname            string    `placeholder:"HOST" group:"The worker" help:"Where users reach it; by default this machine's name."`
	APIPort             *int      `placeholder:"10201" group:"The worker" help:"Port of its own API."`
	Protocol            string    `placeholder:"http" group:"The worker" help:"One of http, grpc, h2, tcp, preopen, vnc, rdp."`
	PortRange           portRange `placeholder:"LO-HI" group:"The worker" help:"Ports for apps, both ends included."`
	WildcardDomain      string    `placeholder:"DOMAIN" group:"The worker" help:"Domain for apps, such as .apps.example.com, instead of --port-range."`
	WildcardTrafficPort int       `placeholder:"PORT" group:"The worker" help:"Port at which --wildcard-domain is served."`
	AcceptedTraffics    []string  `sep:"," placeholder:"interactive,inference" group:"The worker" help:"Kinds of app that it takes."`
	AppFilter           []pair    `placeholder:"KEY=VALUE" group:"The worker" help:"Apps that it is reserved for. Repeatable."`
	FilteredAppsOnly    *bool     `group:"The worker" help:"It takes only the apps that match a filter."`
	TLSListen           *bool     `group:"The worker" help:"It serves TLS itself."`
	TLSAdvertised       *bool     `group:"The worker" help:"Users reach it over TLS."`
	Label               []pair    `placeholder:"KEY=VALUE" group:"The worker" help:"Label of this instance. Repeatable."`
	PrometheusAddress   string    `placeholder:"HOST:PORT" group:"The worker" help:"Where its metrics are; by default its hostname and API port."`
}

// record lays the flags over stock, which may be empty. A bridged worker brings
// its own spec, so then the flags need not be complete.
func (f offerFlags) record(stock domain.Record, bridged bool) (domain.Record, error) {
	record := stock
	record.Authority = cmp.Or(strings.TrimSpace(f.Authority), stock.Authority)
	record.Version, record.Stock = domain.AnnouncerVersionPrefix+cli.Version(), stock.Authority != ""
	record.PrometheusAddress = cmp.Or(f.PrometheusAddress, stock.PrometheusAddress)
	record.Labels = map[string]string{}
	maps.Copy(record.Labels, stock.Labels)
	for _, label := range f.Label {
		record.Labels[label.Key] = label.Value
	}
	if len(f.AppFilter) > 0 || bridged { // a bridged worker sends the file's filters itself, as they are at its start
		record.Spec.AppFilters = nil
	}
	for _, filter := range f.AppFilter {
		record.Spec.AppFilters = append(record.Spec.AppFilters, domain.AppFilter(filter))
	}
	if bridged {
		return record, nil
	}
	if stock.Authority == "" {
		// Without a name for this machine, validation asks for --hostname.
		record.Spec.Hostname, _ = os.Hostname()
		record.Spec.APIPort, record.Spec.Protocol = defaultAPIPort, domain.HTTP
		record.Spec.AcceptedTraffics = []domain.TrafficKind{domain.Interactive, domain.Inference}
	}
	err := cmp.Or(domain.ValidateAuthority(record.Authority), f.applyFrontend(&record.Spec), f.applyRest(&record.Spec))
	record.PrometheusAddress = cmp.Or(record.PrometheusAddress, record.Spec.APIAddress())
	return record, err
}

// rereadRecord is for a sidecar, whose worker may restart with another file.
func (c *workerCommand) rereadRecord() (domain.Record, error) {
	stock, err := backendai.ReadWorkerConfig(c.BackendAIConfig)
	if err != nil {
		return domain.Record{}, err
	}
	return c.Offer.record(stock.Record, false)
}

func (f offerFlags) applyFrontend(spec *domain.Spec) error {
	ports := domain.PortRange(f.PortRange)
	switch {
	case !ports.IsZero() && f.WildcardDomain != "":
		return &domain.FieldError{Field: "port-range", Problem: "is set together with --wildcard-domain", Fix: "keep one"}
	case !ports.IsZero():
		spec.FrontendMode, spec.PortRange = domain.PortMode, ports
	case f.WildcardDomain != "":
		spec.FrontendMode, spec.WildcardDomain = domain.WildcardMode, strings.TrimSpace(f.WildcardDomain)
	case spec.FrontendMode == "":
		return &domain.FieldError{Field: "port-range", Problem: "is missing", Fix: "give a range such as 10205-10300, or --wildcard-domain"}
	}
	if f.WildcardTrafficPort != 0 && spec.FrontendMode != domain.WildcardMode {
		return &domain.FieldError{Field: "wildcard-traffic-port", Problem: "means nothing without --wildcard-domain", Fix: "remove it"}
	}
	spec.WildcardTrafficPort = cmp.Or(f.WildcardTrafficPort, spec.WildcardTrafficPort)
	return nil
}

func (f offerFlags) applyRest(spec *domain.Spec) (err error) {
	spec.Hostname = cmp.Or(strings.TrimSpace(f.Hostname), spec.Hostname)
	spec.APIPort = *cmp.Or(f.APIPort, &spec.APIPort)
	spec.TLSListen = *cmp.Or(f.TLSListen, &spec.TLSListen)
	spec.TLSAdvertised = *cmp.Or(f.TLSAdvertised, &spec.TLSAdvertised)
	spec.FilteredAppsOnly = *cmp.Or(f.FilteredAppsOnly, &spec.FilteredAppsOnly)
	if len(f.AcceptedTraffics) > 0 {
		spec.AcceptedTraffics = make([]domain.TrafficKind, len(f.AcceptedTraffics))
	}
	for i, word := range f.AcceptedTraffics {
		if spec.AcceptedTraffics[i], err = domain.ParseTrafficKind(word); err != nil {
			return err
		}
	}
	spec.Protocol, err = domain.ParseProtocol(cmp.Or(f.Protocol, string(spec.Protocol)))
	return err
}

type portRange domain.PortRange

var twoPorts = regexp.MustCompile(`^\s*(\d+)\s*(?:[-–:,]|\.\.)\s*(\d+)\s*$`)

func (r *portRange) UnmarshalText(text []byte) error {
	if ends := twoPorts.FindStringSubmatch(string(text)); ends != nil {
		if _, err := fmt.Sscanf(ends[1]+" "+ends[2], "%d %d", &r.Start, &r.End); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s is not a range of ports; write it as 10205-10300", domain.Excerpt(string(text)))
}

type pair struct{ Key, Value string }

func (p *pair) UnmarshalText(text []byte) error {
	key, value, found := strings.Cut(string(text), "=")
	if key = strings.TrimSpace(key); !found || key == "" {
		return fmt.Errorf("%s is not KEY=VALUE", domain.Excerpt(string(text)))
	}
	*p = pair{Key: key, Value: strings.TrimSpace(value)}
	return nil
}
