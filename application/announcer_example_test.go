package application_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/adapters/memory"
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

// A coordinator sees a worker come and go. Here both share an in-memory registry,
// so the example needs no server.
func ExampleAnnouncer_Run() {
	registry := memory.NewRegistry(domain.SourceRedis)
	coordinator, err := application.NewCoordinator(application.CoordinatorConfig{
		Store: memory.NewStore(), Registries: []ports.Registry{registry},
	})
	if err != nil {
		log.Fatal(err)
	}
	announcer, err := application.NewAnnouncer(application.AnnouncerConfig{
		Record: domain.Record{Authority: "edge-1", Spec: domain.Spec{
			Hostname: "edge-1.example.com", APIPort: 10201, Protocol: domain.HTTP,
			FrontendMode: domain.WildcardMode, WildcardDomain: ".apps.example.com",
		}},
		Stores: []ports.Announcer{registry},
	})
	if err != nil {
		log.Fatal(err)
	}

	var running sync.WaitGroup
	start := func(run func(context.Context) error) context.CancelFunc {
		ctx, stop := context.WithCancel(context.Background())
		running.Go(func() {
			if err := run(ctx); err != nil {
				log.Print(err)
			}
		})
		return stop
	}
	stopCoordinator := start(coordinator.Run)
	<-coordinator.Started()
	changes, err := coordinator.Follow(context.Background(), domain.Cursor{})
	if err != nil {
		log.Fatal(err)
	}
	printNext := func() {
		next, err := changes.Next(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(next[0].Authority, next[0].To)
	}

	stopWorker := start(announcer.Run)
	printNext()
	stopWorker()
	printNext()

	changes.Close()
	stopCoordinator()
	running.Wait()
	// Output:
	// edge-1 ALIVE
	// edge-1 LOST
}
