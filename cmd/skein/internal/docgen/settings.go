package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/skein/skein/services/config"
)

func settingSections() map[string]string {
	keys := tableHead("Key", "Value", "Default", "Meaning", "From a project")
	byName := func(a, b config.Key) int { return cmp.Compare(a.Name, b.Name) }
	for _, key := range slices.SortedFunc(slices.Values(config.Keys()), byName) {
		value, fallback := cmp.Or(code(key.Choices...), key.Kind), ""
		if key.Joined {
			value = "joined " + value
		}
		if key.Default != nil {
			fallback = code(fmt.Sprint(key.Default))
		}
		keys += tableRow(code(key.Name), value, fallback, prose(key.About), key.FromProject)
	}
	limits := tableHead("Variable", "Default", "At most", "Meaning")
	others := tableHead("Variable", "Meaning")
	for _, v := range config.Variables() {
		if v.IsLimit {
			limits += tableRow(code(v.Name), number(v.Default), number(v.Most), prose(v.About))
		} else {
			others += tableRow(code(v.Name), prose(v.About))
		}
	}
	return map[string]string{"keys": keys, "limits": limits, "variables": others}
}

// number is empty for no value, and for a bound that only keeps a number from overflowing.
func number(n float64) string {
	if n == 0 || n >= math.MaxInt32 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}
