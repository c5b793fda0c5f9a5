// Package engine runs GraphQL operations, whatever carries them: it checks a
// request against the caller's role and the limits, executes it with gqlgen, and
// gives every error its code. An [Engine] is safe for concurrent use.
package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/executor"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/generated"
	"github.com/appproxy-discovery/rollcall/graph/internal/resolver"
)

const (
	// operationTimeout outlasts a refresh of the largest fleet.
	operationTimeout = 90 * time.Second
	// cachedDocuments is far more than the distinct queries of real clients.
	cachedDocuments = 128
	longQueryBytes  = 256
)

type Engine struct {
	executor  *executor.Executor
	documents graphql.Cache[*ast.QueryDocument]
	payloads  sharedPayloads
	lanes     lanes
	yield     func()
	// parsing admits one new, long query at a time: validation can take tens of milliseconds and of MiB.
	parsing sync.Mutex
	// subscriptions holds one token for each open subscription.
	subscriptions chan struct{}
	kept          kept
	log           *slog.Logger
	lastHidden    atomic.Pointer[hiddenError]
}

func New(coordinator *application.Coordinator, maxSubscriptions int, log *slog.Logger) *Engine {
	config := generated.Config{Resolvers: resolver.New(coordinator), Schema: schemaWithoutDefer()}
	e := &Engine{
		executor:      executor.New(generated.NewExecutableSchema(config)),
		documents:     lru.New[*ast.QueryDocument](cachedDocuments),
		subscriptions: make(chan struct{}, maxSubscriptions),
		kept:          kept{users: map[*ast.QueryDocument]int{}},
		log:           log,
		lanes:         newLanes(),
		yield:         coordinator.YieldToChanges,
	}
	e.executor.Use(extension.Introspection{})
	e.executor.AroundRootFields(meterRoot)
	e.executor.AroundFields(meterField)
	e.executor.SetQueryCache(e.documents)
	e.executor.SetErrorPresenter(e.present)
	e.executor.SetRecoverFunc(func(_ context.Context, cause any) error { return Panicked(cause) })
	return e
}

// schemaWithoutDefer drops a directive that gqlgen always adds: we answer in one piece.
func schemaWithoutDefer() *ast.Schema {
	schema := *generated.NewExecutableSchema(generated.Config{}).Schema()
	schema.Directives = maps.Clone(schema.Directives)
	delete(schema.Directives, "defer")
	return &schema
}

// Request is an operation as a client sends it. Decode numbers as [json.Number].
type Request struct {
	Query         string         `json:"query"`
	OperationName string         `json:"operationName"`
	Variables     map[string]any `json:"variables"`
	// Bytes is the size of the request as it came.
	Bytes      int            `json:"-"`
	Extensions map[string]any `json:"extensions"`
}

// Operation is a request that is valid, allowed and within the limits.
type Operation struct {
	engine       *Engine
	context      *graphql.OperationContext
	grant        domain.Grant
	price        estimate
	requestBytes int
}

// Prepare does no I/O, and refuses what is too large before it validates it.
func (e *Engine) Prepare(ctx context.Context, grant domain.Grant, request Request) (*Operation, gqlerror.List) {
	if request.Query == "" && request.Extensions["persistedQuery"] != nil {
		return nil, PersistedQueryNotSupported()
	}
	if _, checked := e.documents.Get(ctx, request.Query); !checked {
		if len(request.Query) > longQueryBytes {
			e.parsing.Lock()
			defer e.parsing.Unlock()
		}
		if err := checkDocument(request.Query); err != nil {
			return nil, badInput(gqlerror.WrapIfUnwrapped(err))
		}
	}
	operation, errs := e.executor.CreateOperationContext(graphql.StartOperationTrace(ctx), &graphql.RawParams{
		Query: request.Query, OperationName: request.OperationName, Variables: request.Variables,
	})
	if errs != nil {
		return nil, badInput(errs...)
	}
	if operation.Operation.Operation == ast.Mutation && grant.Role < domain.Operator {
		return nil, e.Errors(ctx, fmt.Errorf("%w: this token may only query and subscribe; use an operator's", domain.ErrForbidden))
	}
	if err := checkCost(operation.Operation, operation.Variables); err != nil {
		return nil, e.Errors(ctx, err)
	}
	price := estimateOf(operation.Operation.SelectionSet, operation.Variables)
	return &Operation{engine: e, context: operation, grant: grant, price: price, requestBytes: request.Bytes}, nil
}

func (o *Operation) IsSubscription() bool { return o.context.Operation.Operation == ast.Subscription }

// Execute runs a query or a mutation, and calls send with the response in JSON. The
// response counts against the limits until send returns. cut must make send return: it is
// called if other answers have waited long for that room.
func (o *Operation) Execute(ctx context.Context, send func(response []byte), cut func()) {
	running, cancel := context.WithTimeout(resolver.WithGrant(ctx, o.grant), operationTimeout)
	defer cancel()
	var own *lane
	if o.context.Operation.Operation != ast.Mutation { // an operator waits for no reader
		own = o.engine.lanes.of(o.price, false)
		if err := own.queue(running, o.requestBytes); err != nil {
			send(Failure(o.engine.Errors(ctx, err)))
			return
		}
	}
	m := o.engine.newMeter(own, maxAnswerBytes)
	defer m.sent()
	response := o.execute(running, m)
	if m.room > 0 {
		done := make(chan struct{})
		stop := context.AfterFunc(m.lane.crowding(), func() { cut(); close(done) })
		defer func() {
			if !stop() {
				<-done // or it could reach a connection that has gone on to other work
			}
		}()
	}
	send(response)
}

func (o *Operation) execute(ctx context.Context, m *meter) []byte {
	defer m.endTurn()
	respond, ctx := o.engine.executor.DispatchOperation(context.WithValue(ctx, meterKey{}, m), o.context)
	response := respond(ctx)
	switch {
	case m.err() != nil:
		return Failure(o.engine.Errors(ctx, m.err()))
	case response == nil:
		return Failure(o.engine.Errors(ctx, ctx.Err()))
	case len(response.Errors) > 0:
		return wrap(fmt.Sprintf(`{"errors":%s,"data":`, EncodeErrors(response.Errors)), response.Data)
	}
	return wrap(dataHead, response.Data)
}

const dataHead = `{"data":`

// wrap reuses data's memory, where [json.Marshal] would scan it and copy it.
func wrap(head string, data json.RawMessage) []byte {
	return append(slices.Insert(data, 0, []byte(head)...), '}')
}
