package acp

import (
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type object = map[string]any

// message is a JSON-RPC message from the agent.
type message struct {
	ID, Params, Result adapter.Value
	Method             string
	Error              *struct {
		Code          int
		Message, Data adapter.Value
	}
}

// rpcError is a refusal of one of the agent's requests.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// The protocol's error codes.
const (
	authRequired   = -32000
	notFound       = -32002
	methodNotFound = -32601
	invalidParams  = -32602
)
