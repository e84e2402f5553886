package sandbox

import (
	"strings"
	"testing"
)

func TestSeatbeltsLaterRulesNarrowTheEarlier(t *testing.T) {
	const project = `/work/a "b"`
	profile := seatbeltProfile(view{
		"/usr": {readOnly, "/usr"}, project: {editable, project}, project + "/api/.env": {kind: unreadable},
		"/tmp": {private, "/scratch/1"},
	}, 8080)
	for _, rule := range []string{
		`(deny default)`,
		`(allow file-read* file-write* (subpath "/scratch/1"))`,
		`(allow file-read* (subpath "/usr"))`,
		`(allow file-read* file-write* (subpath "/work/a \"b\""))`,
		`(deny file-read-data file-read-xattr file-write* (subpath "/work/a \"b\"/api/.env"))`,
		`(deny file-write-unlink (literal "/work/a \"b\"/api"))`,
		`(deny file-write* (regex "^/work/a \"b\"/(.*/)?\\.[gG][iI][tT](/|$)"))`,
		`(allow network-outbound (remote tcp "localhost:8080"))`,
	} {
		_, rest, found := strings.Cut(profile, rule+"\n")
		if !found {
			t.Fatalf("%s is missing or out of order; after the rule before it comes\n%s", rule, profile)
		}
		profile = rest
	}
}
