package instructions

import (
	"strings"
)

// scan drops the comments that stand on lines of their own, which are notes for people, and finds the imports:
// the words that start with @, outside code.
func scan(markdown string) (text string, imports []string) {
	var kept strings.Builder
	fence := ""
	lastCommentEnd := strings.LastIndex(markdown, "-->")
	for at := 0; at < len(markdown); {
		line, _, _ := strings.Cut(markdown[at:], "\n")
		trimmed := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
				fence = ""
			}
		case fenceOf(trimmed) != "":
			fence = fenceOf(trimmed)
		case strings.HasPrefix(trimmed, "<!--") && lastCommentEnd > at:
			at += strings.Index(markdown[at:], "-->") + len("-->")
			continue
		default:
			imports = append(imports, importsIn(line)...)
		}
		kept.WriteString(line)
		kept.WriteByte('\n')
		at += len(line) + 1
	}
	return strings.TrimSpace(kept.String()), imports
}

// fenceOf gives the backticks or tildes with which a line opens a block of code, or "".
func fenceOf(line string) string {
	for _, mark := range []string{"`", "~"} {
		info := strings.TrimLeft(line, mark)
		if fence := line[:len(line)-len(info)]; len(fence) >= 3 && !strings.Contains(info, "`") {
			return fence
		}
	}
	return ""
}

func importsIn(line string) (imports []string) {
	if !strings.Contains(line, "@") {
		return nil
	}
	const escapedSpace = "\x00" // no text holds it
	for i, part := range strings.Split(strings.ReplaceAll(line, `\ `, escapedSpace), "`") {
		if insideCode := i%2 == 1; insideCode {
			continue
		}
		for word := range strings.FieldsSeq(part) {
			path, isImport := strings.CutPrefix(strings.Trim(word, "*"), "@")
			if path, _, _ = strings.Cut(path, "#"); isImport && path != "" {
				imports = append(imports, strings.ReplaceAll(path, escapedSpace, " "))
			}
		}
	}
	return imports
}
