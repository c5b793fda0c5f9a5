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
)

type Engine struct {
	executor  *executor.Executor
	documents graphql.Cache[*ast.QueryDocument]
	payloads  sharedPayloads
	// subscriptions holds one token for each open subscription.
	subscriptions chan struct{}
	log           *slog.Logger
	lastHidden    atomic.Pointer[hiddenError]
}

func New(coordinator *application.Coordinator, maxSubscriptions int, log *slog.Logger) *Engine {
	config := generated.Config{Resolvers: resolver.New(coordinator), Schema: schemaWithoutDefer()}
	e := &Engine{
		executor:      executor.New(generated.NewExecutableSchema(config)),
		documents:     lru.New[*ast.QueryDocument](cachedDocuments),
		subscriptions: make(chan struct{}, maxSubscriptions),
		log:           log,
	}
	e.executor.Use(extension.Introspection{})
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
	Extensions    map[string]any `json:"extensions"`
}

// Operation is a request that is valid, allowed and within the limits.
type Operation struct {
	engine  *Engine
	context *graphql.OperationContext
	grant   domain.Grant
}

// Prepare does no I/O, and refuses what is too large before it validates it.
func (e *Engine) Prepare(ctx context.Context, grant domain.Grant, request Request) (*Operation, gqlerror.List) {
	if request.Query == "" && request.Extensions["persistedQuery"] != nil {
		return nil, PersistedQueryNotSupported()
	}
	if _, checked := e.documents.Get(ctx, request.Query); !checked {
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
		return nil, e.Errors(ctx, fmt.Errorf("%w: this token may only query and subscribe; use the secret", domain.ErrForbidden))
	}
	if err := checkCost(operation.Operation, operation.Variables); err != nil {
		return nil, e.Errors(ctx, err)
	}
	return &Operation{engine: e, context: operation, grant: grant}, nil
}

func (o *Operation) IsSubscription() bool { return o.context.Operation.Operation == ast.Subscription }

// Execute runs a query or a mutation, and returns the response in JSON.
func (o *Operation) Execute(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(resolver.WithGrant(ctx, o.grant), operationTimeout)
	defer cancel()
	respond, ctx := o.engine.executor.DispatchOperation(ctx, o.context)
	response := respond(ctx)
	if response == nil {
		return Failure(o.engine.Errors(ctx, ctx.Err()))
	}
	if len(response.Errors) > 0 {
		return fmt.Appendf(nil, `{"errors":%s,"data":%s}`, EncodeErrors(response.Errors), response.Data)
	}
	return success(response.Data)
}

// success wraps data by hand, since [json.Marshal] would scan it again.
func success(data json.RawMessage) []byte {
	const head = `{"data":`
	return append(append(append(make([]byte, 0, len(head)+len(data)+1), head...), data...), '}')
}
