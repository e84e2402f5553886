// Package model talks to language models over OpenAI's chat completions and
// Anthropic's Messages API, and rides out the ways in which endpoints fail.
package model

import "encoding/json"

// Tool is a function that a model may call.
type Tool struct {
	Name        string
	Description string
	// Parameters is a JSON Schema of an object.
	Parameters json.RawMessage
}
