package application_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// This program announces a worker in Redis until it is interrupted, and registers
// it with the coordinator while Redis is down. Neither has to be up at the start.
func ExampleAnnouncer() {
	store, err := redis.NewAnnouncer("redis://127.0.0.1:6379/0", domain.DefaultServiceGroup, nil)
	if err != nil {
		log.Fatal(err)
	}
	coordinator, err := direct.NewRegistrar("http://127.0.0.1:10200", os.Getenv("API_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	announcer, err := application.NewAnnouncer(application.AnnouncerConfig{
		Record: domain.Record{Authority: "edge-1", Spec: domain.Spec{
			Hostname:         "edge-1.example.com",
			APIPort:          10201,
			Protocol:         domain.HTTP,
			FrontendMode:     domain.PortMode,
			PortRange:        domain.PortRange{Start: 10205, End: 10300},
			AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
		}},
		Stores:       []ports.Announcer{store},
		Coordinators: []ports.Registrar{coordinator},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := announcer.Run(ctx); err != nil {
		log.Print(err)
	}
}
