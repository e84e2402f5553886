package config

import "github.com/skein/skein/services/config/internal/settings"

// Key describes a key of the settings files.
type Key = settings.KeyReference

// Keys describes every key, for the manual.
func Keys() []Key { return settings.KeyReferences() }

// Variables describes the variables that the service reads, for the manual.
func Variables() []settings.VariableReference { return settings.VariableReferences() }
