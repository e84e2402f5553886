package settings

// KeyReference describes a key for the manual.
type KeyReference struct {
	Name, Kind, About string
	Choices           []string
	// Default is nil for a key that has none.
	Default any
	// Joined marks a list that gathers the items of all files.
	Joined bool
	// FromProject says when a project's value counts.
	FromProject string
}

// KeyReferences describes every key.
func KeyReferences() (all []KeyReference) {
	words := map[reach]string{
		whenTrusted: "if trusted", always: "always", never: "never", tightenOnly: "if stricter", lowestWins: "if lower",
	}
	for _, k := range keys {
		all = append(all, KeyReference{
			Name: k.name, Kind: string(k.kind), About: k.about,
			Choices: k.choices, Default: k.fallback, Joined: k.union, FromProject: words[k.reach],
		})
	}
	return all
}

// VariableReference describes a variable for the manual.
type VariableReference struct {
	Name, About string
	// IsLimit marks one that holds a number, with a Default and a Most.
	IsLimit       bool
	Default, Most float64
}

// VariableReferences describes every variable that `skein config` lists.
func VariableReferences() (all []VariableReference) {
	for _, v := range textVariables {
		all = append(all, VariableReference{Name: v.name, About: v.about})
	}
	for _, l := range limits {
		all = append(all, VariableReference{Name: l.name, About: l.about, IsLimit: true, Default: l.fallback, Most: l.most})
	}
	return all
}
