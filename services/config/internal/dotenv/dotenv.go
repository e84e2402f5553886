// Package dotenv reads .env files as Node's dotenv does, so that one file serves Qwen Code and Skein alike:
// a $ in a value is literal, and a line that is no assignment spoils only itself.
package dotenv

import "strings"

// Parse returns the variables, and the numbers of the lines that it could not read.
func Parse(text string) (variables map[string]string, badLines []int) {
	variables = map[string]string{}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for number := 1; text != ""; number++ {
		line, _, _ := strings.Cut(text, "\n")
		used := len(line)
		if name, valueAt, ok := assignment(line); ok {
			value, length := readValue(text[valueAt:])
			variables[name], used = value, valueAt+length
		} else if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			badLines = append(badLines, number)
		}
		number += strings.Count(text[:used], "\n")
		_, text, _ = strings.Cut(text[used:], "\n")
	}
	return variables, badLines
}

func assignment(line string) (name string, valueAt int, ok bool) {
	at := strings.IndexAny(line, "=:")
	if at < 0 || line[at] == ':' && !strings.HasPrefix(line[at+1:], " ") {
		return "", 0, false
	}
	words := strings.Fields(line[:at])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || strings.ContainsFunc(words[0], notInName) {
		return "", 0, false
	}
	return words[0], len(line) - len(strings.TrimLeft(line[at+1:], " \t")), true
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_.-", r)
}

// readValue reads the value at the start of text. One in quotes may span lines.
func readValue(text string) (value string, length int) {
	if end := closingQuote(text); end > 0 {
		value = text[1:end]
		if text[0] == '"' {
			value = strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(value)
		}
		return value, end + 1
	}
	line, _, _ := strings.Cut(text, "\n")
	value, _, _ = strings.Cut(line, "#")
	if value = strings.TrimSpace(value); len(value) > 1 && isQuote(value[0]) && value[len(value)-1] == value[0] {
		value = value[1 : len(value)-1] // quotes around text that holds more of them
	}
	return value, len(line)
}

// closingQuote finds the end of a quoted value that only a comment follows, or returns 0.
func closingQuote(text string) int {
	if text == "" || !isQuote(text[0]) {
		return 0
	}
	for i := 1; i < len(text); i++ {
		if text[i] != text[0] {
			continue
		}
		if rest := strings.TrimLeft(text[i+1:], " \t"); rest == "" || rest[0] == '\n' || rest[0] == '#' {
			return i
		}
		if text[i-1] != '\\' {
			break
		}
	}
	return 0
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }
