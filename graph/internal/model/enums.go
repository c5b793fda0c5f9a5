package model

import (
	"strings"

	"github.com/99designs/gqlgen/graphql"

	"github.com/appproxy-discovery/rollcall/domain"
)

func marshalEnum[E ~string](value E) graphql.Marshaler {
	if value == "" {
		return graphql.Null
	}
	return graphql.MarshalString(string(value))
}

// unmarshalEnum gets only values that have been validated, but in any letter case.
func unmarshalEnum[E ~string](value any) (E, error) {
	name, err := graphql.UnmarshalString(value)
	return E(strings.ToUpper(name)), err
}

// The domain spells its enums as the schema does. gqlgen finds these pairs by name.
// An enum that is never an input and never empty needs none.

func MarshalWorkerStatus(v domain.Status) graphql.Marshaler { return marshalEnum(v) }
func UnmarshalWorkerStatus(v any) (domain.Status, error)    { return unmarshalEnum[domain.Status](v) }

func MarshalDiscoverySource(v domain.Source) graphql.Marshaler { return marshalEnum(v) }
func UnmarshalDiscoverySource(v any) (domain.Source, error)    { return unmarshalEnum[domain.Source](v) }

func MarshalFrontendMode(v domain.FrontendMode) graphql.Marshaler { return marshalEnum(v.OrUnknown()) }
func UnmarshalFrontendMode(v any) (domain.FrontendMode, error) {
	return unmarshalEnum[domain.FrontendMode](v)
}

func MarshalProxyProtocol(v domain.Protocol) graphql.Marshaler { return marshalEnum(v.OrUnknown()) }
func UnmarshalProxyProtocol(v any) (domain.Protocol, error)    { return unmarshalEnum[domain.Protocol](v) }

func MarshalTrafficKind(v domain.TrafficKind) graphql.Marshaler { return marshalEnum(v.OrUnknown()) }
func UnmarshalTrafficKind(v any) (domain.TrafficKind, error) {
	return unmarshalEnum[domain.TrafficKind](v)
}

func MarshalStatusChangeReason(v domain.Reason) graphql.Marshaler { return marshalEnum(v) }
func UnmarshalStatusChangeReason(v any) (domain.Reason, error) {
	return unmarshalEnum[domain.Reason](v)
}

func MarshalWorkerEventKind(v domain.EventKind) graphql.Marshaler { return marshalEnum(v) }
func UnmarshalWorkerEventKind(v any) (domain.EventKind, error) {
	return unmarshalEnum[domain.EventKind](v)
}

func MarshalWorkerOrderField(v domain.OrderField) graphql.Marshaler { return marshalEnum(v) }
func UnmarshalWorkerOrderField(v any) (domain.OrderField, error) {
	return unmarshalEnum[domain.OrderField](v)
}
