// Package secret keeps the credentials that this process knows out of what it records.
package secret

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// shortest keeps a placeholder, such as the key "none", from matching ordinary words.
const shortest = 6

var (
	mu sync.RWMutex
	// known has the longest first, as one secret may hold another.
	known       []string
	environment sync.Once
)

// Add has Redact remove these values from now on.
func Add(values ...string) {
	mu.Lock()
	defer mu.Unlock()
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) < shortest {
			continue
		}
		quoted := strconv.Quote(value) // as a log's field spells it
		for _, spelling := range []string{value, quoted[1 : len(quoted)-1]} {
			if !slices.Contains(known, spelling) {
				known = append(known, spelling)
			}
		}
	}
	slices.SortStableFunc(known, func(a, b string) int { return len(b) - len(a) })
}

// AddEnvironment is Add for the credentials among NAME=value pairs.
func AddEnvironment(environ []string) { Add(InEnvironment(environ)...) }

// Redact removes what was given to Add, and the credentials in the environment.
func Redact(text string) string {
	environment.Do(func() { AddEnvironment(os.Environ()) })
	mu.RLock()
	defer mu.RUnlock()
	for _, value := range known {
		text = strings.ReplaceAll(text, value, "[redacted]")
	}
	return text
}

// InEnvironment gives the credentials among NAME=value pairs.
func InEnvironment(environ []string) (found []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		switch last := name[strings.LastIndex(name, "_")+1:]; {
		case name == "SKEIN_DATABASE_URL":
			found = append(found, passwords(value)...)
		case name == "SKEIN_TLS_KEY": // a file's name
		case slices.Contains([]string{"KEY", "TOKEN", "SECRET", "PASSWORD", "PGPASSWORD"}, last):
			found = append(found, value)
		}
	}
	return found
}

// passwords reads a connection string by patterns, because the one that does not parse is the one that errors quote.
func passwords(connection string) (found []string) {
	patterns := []string{`://[^:/]*:(.*)@`, `[?&]password=([^&]*)`, `password\s*=\s*'((?:\\.|[^'])*)'`, `password\s*=\s*(\S+)`}
	for _, pattern := range patterns {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(connection); match != nil {
			decoded, _ := url.PathUnescape(match[1])
			// A password with punctuation that should have been escaped is quoted in pieces.
			pieces := strings.FieldsFunc(match[1], func(r rune) bool { return strings.ContainsRune("/@?#&: ", r) })
			found = append(append(found, match[1], decoded), pieces...)
		}
	}
	return found
}
