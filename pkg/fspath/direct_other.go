//go:build !linux

package fspath

// isDirect cannot tell on this system, where each part of a path has to be looked at.
func isDirect(string) bool { return false }
