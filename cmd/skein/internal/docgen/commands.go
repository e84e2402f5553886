package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/commands"
)

func commandSections() map[string]string {
	root := commands.Root(&cli.App{})
	common := tableHead("Flag", "Meaning")
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) {
		described := describeFlag(f)
		common += tableRow(described.spelling, described.meaning)
	})
	var groups []string
	for _, group := range root.Groups() {
		var members []*cobra.Command
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				members = append(members, runnable(command)...)
			}
		}
		groups = append(groups, "### "+strings.TrimSuffix(group.Title, ":")+"\n", commandTable(members), flagTable(members))
	}
	return map[string]string{"common flags": common, "commands": strings.Join(groups, "\n")}
}

// runnable gives a command and all those under it, without any that is hidden or only holds others.
func runnable(command *cobra.Command) (all []*cobra.Command) {
	if command.Runnable() && !command.Hidden {
		all = append(all, command)
	}
	for _, child := range command.Commands() {
		all = append(all, runnable(child)...)
	}
	return all
}

func commandName(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), "skein ")
}

func commandTable(members []*cobra.Command) string {
	table := tableHead("Command", "What it does")
	for _, command := range members {
		arguments := strings.TrimPrefix(command.Use, command.Name())
		table += tableRow(code(commandName(command)+arguments), prose(command.Short))
	}
	return table
}

type flag struct{ name, spelling, meaning string }

// flagTable has one row for a flag that means the same to several commands.
func flagTable(members []*cobra.Command) string {
	takers := map[flag][]string{}
	for _, command := range members {
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if described := describeFlag(f); !f.Hidden {
				takers[described] = append(takers[described], commandName(command))
			}
		})
	}
	byName := func(a, b flag) int {
		return slices.Compare([]string{a.name, a.meaning, a.spelling}, []string{b.name, b.meaning, b.spelling})
	}
	table := tableHead("Flag", "Of", "Meaning")
	for _, f := range slices.SortedFunc(maps.Keys(takers), byName) {
		table += tableRow(f.spelling, code(takers[f]...), f.meaning)
	}
	return table
}

func describeFlag(f *pflag.Flag) flag {
	value, usage := pflag.UnquoteUsage(f)
	spellings := []string{strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))}
	if f.Shorthand != "" {
		spellings = append(spellings, "-"+f.Shorthand)
	}
	meaning := prose(strings.ToUpper(usage[:1]) + usage[1:])
	if fallback := strings.Trim(f.DefValue, "[]"); !slices.Contains([]string{"", "0", "false"}, fallback) {
		meaning += " (default: " + code(fallback) + ")"
	}
	return flag{f.Name, code(spellings...), meaning}
}
