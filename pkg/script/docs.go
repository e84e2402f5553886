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

// AdvisedAgents is how many agents a size guideline advises for a run; 0 for any number.
func AdvisedAgents(guideline string) int {
	return map[string]int{"small": 5, "medium": 15, "large": 50}[guideline]
}
