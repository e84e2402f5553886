package script

import _ "embed"

// Reference teaches a model to write workflow scripts. It is Markdown.
//
//go:embed reference.md
var Reference string

// TypeDeclarations describes the script API to editors and to TypeScript.
//
//go:embed workflow.d.ts
var TypeDeclarations string
