// Package examples embeds the example workflows, which the demo server offers.
package examples

import "embed"

// Scripts holds each example under its file name.
//
//go:embed *.js
var Scripts embed.FS
