// Package examples embeds the example workflows, which the demo server offers.
package examples

import "embed"

// Scripts holds each example under its file name, but for pair.js, which would start real programs.
//
//go:embed audit.js migrate.js review.js
var Scripts embed.FS
