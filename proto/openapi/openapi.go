// Package openapi holds the description of the HTTP routes that is generated from the contracts.
package openapi

import _ "embed" // for Document

// Document is in OpenAPI 2.0.
//
//go:embed skein.swagger.json
var Document string
