package porttest

import (
	"fmt"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var operationCases = map[string]func(*storeCase){
	"labels and versions select exactly, also of the dead": (*storeCase).selectors,
	"actors and archiving are kept":                        (*storeCase).actorsAndArchiving,
	"capacity follows its definition":                      (*storeCase).capacity,
}

func (c *storeCase) matching(filter domain.WorkerFilter) (authorities []string) {
	c.Helper()
	for _, w := range c.workers(domain.WorkerQuery{Filter: filter, Limit: domain.MaxPageSize}).Workers {
		authorities = append(authorities, w.Authority)
		c.equal(w.Authority+" matches by the definition", filter.Matches(w), true)
	}
	return authorities
}

func (c *storeCase) selectors() {
	for authority, labels := range map[string]map[string]string{
		"a": {"rack": "r1", "zone": "z"}, "b": {"rack": "r10"}, "c": {"old-rack": "r1", "note": "\n\"rack\": \"r1\""}, "d": {hostileText: ""}, "e": nil,
	} {
		instance := portInstance(authority, domain.SourceRedis)
		instance.Labels, instance.Version = labels, "26."+authority
		if c.join(instance); authority == "a" {
			c.equal("labels of a LOST worker", c.leave(instance).Labels, labels)
		}
	}
	r1, r10, zone := domain.Label{Key: "rack", Value: "r1"}, domain.Label{Key: "rack", Value: "r10"}, domain.Label{Key: "zone", Value: "z"}
	c.equal("one label", c.matching(domain.WorkerFilter{Labels: []domain.Label{r1}}), []string{"a"})
	c.equal("two values of a key", c.matching(domain.WorkerFilter{Labels: []domain.Label{r1, r10}}), []string{"a", "b"})
	c.equal("two keys", c.matching(domain.WorkerFilter{Labels: []domain.Label{r10, zone}}), []string{})
	c.equal("an empty value", c.matching(domain.WorkerFilter{Labels: []domain.Label{{Key: hostileText}}}), []string{"d"})
	c.equal("versions", c.matching(domain.WorkerFilter{Versions: []string{"26.a", "26.e", "26"}}), []string{"a", "e"})
}

func (c *storeCase) actorsAndArchiving() {
	instance := portInstance("a", domain.SourceRedis)
	c.join(instance)
	c.join(portInstance("b", domain.SourceRedis))
	c.apply("a", domain.Intent{Cordon: &domain.Cordon{At: c.now, Actor: hostileText}, Actor: hostileText})
	c.leave(instance)
	archived := c.apply("a", domain.Intent{Archive: true, Actor: "bo"})
	c.equal("as stored", c.stored("a").Worker, archived)
	c.equal("the archived", c.matching(domain.WorkerFilter{Archived: new(true)}), []string{"a"})
	c.equal("the rest", c.matching(domain.WorkerFilter{Archived: new(false)}), []string{"b"})
	counts, err := c.Peer.Census(c.Context())
	c.ok(err)
	c.equal("LOST, and archived of those", []int{counts.Lost, counts.ArchivedLost}, []int{1, 1})
	var actors []string
	for _, event := range c.log() {
		actors = append(actors, event.Actor)
	}
	c.equal("actors", actors, []string{"", "", hostileText, "", "bo"})

	c.join(instance)
	c.leave(instance)
	c.equal("archived after a return", c.matching(domain.WorkerFilter{Archived: new(true)}), []string{})
}

func (c *storeCase) capacity() {
	reader, ok := c.Peer.(ports.CapacityReader)
	if !ok {
		return // it is optional
	}
	for i := range 24 {
		instance := portInstance(fmt.Sprint("edge-", i), domain.SourceRedis)
		instance.Spec.Protocol = []domain.Protocol{domain.HTTP, domain.TCP}[i%2]
		instance.Spec.AcceptedTraffics = []domain.TrafficKind{domain.Interactive, domain.Inference}[:i%3]
		if i == 2 {
			instance.Spec.FrontendMode, instance.Spec.PortRange, instance.Spec.WildcardDomain = domain.WildcardMode, domain.PortRange{}, ".example.org"
		}
		c.join(instance)
		c.Outsider.SetOccupiedSlots(instance.Authority, i%5)
		switch i % 7 {
		case 0:
			c.apply(instance.Authority, domain.Intent{Cordon: &domain.Cordon{At: c.now}})
		case 1:
			c.leave(instance)
		case 3:
			c.apply(instance.Authority, domain.Intent{Retire: true})
		}
	}
	got, err := reader.Capacity(c.Context(), domain.WorkerFilter{})
	c.ok(err)
	c.equal("kinds", len(got), 4)
	c.equal("capacity", got, domain.CapacityOf(c.fleet()))
}
