package servecmd

import (
	"net"
	"strings"
	"testing"
)

func TestOnlyAddress(t *testing.T) {
	for interfaces, want := range map[string]string{
		"127.0.0.1 ::1 172.18.0.5 fe80::1 fd00::5": "172.18.0.5",
		"127.0.0.1 10.0.0.2 172.17.0.1":            "<nil>",
		"127.0.0.1":                                "<nil>",
	} {
		var all []net.Addr
		for address := range strings.FieldsSeq(interfaces) {
			all = append(all, &net.IPNet{IP: net.ParseIP(address)})
		}
		if got, err := onlyAddress(all); got.String() != want || (got == nil) != (err != nil) {
			t.Errorf("among %s: %v, %v; want %s", interfaces, got, err, want)
		}
	}
}

func TestTemporalVariablesAreChecked(t *testing.T) {
	for change, want := range map[string]string{
		"SKEIN_RUNNER_CAPACITY=0":           "SKEIN_RUNNER_CAPACITY",
		"SKEIN_RUNNER_CAPACITY=many":        "SKEIN_RUNNER_CAPACITY",
		"SKEIN_DATABASE_URL=":               "needs PostgreSQL",
		"SKEIN_ADVERTISE_ADDRESS=":          "SKEIN_ADVERTISE_ADDRESS",
		"SKEIN_TEMPORAL_ADDRESS=ftp://host": "SKEIN_TEMPORAL_ADDRESS",
	} {
		t.Run(change, func(t *testing.T) {
			for _, variable := range []string{"SKEIN_TEMPORAL_ADDRESS=127.0.0.1:1", "SKEIN_DATABASE_URL=set", "SKEIN_ADVERTISE_ADDRESS=auto", change} {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			_, err := newPlan(flags{host: "127.0.0.1", port: "0", token: "token"}, []string{"config", "runner"}, func(string) bool { return false })
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want a refusal that names %s", err, want)
			}
		})
	}
}
