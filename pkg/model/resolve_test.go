package model

import (
	"strings"
	"testing"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestResolve(t *testing.T) {
	models := &configv1.Models{
		DefaultModel: "main",
		Models:       []*configv1.Model{{Id: "main", BaseUrl: "home", Price: &configv1.Price{Input: 1}}, {Id: "big", BaseUrl: "away"}},
		Aliases:      map[string]string{"opus": "big"},
	}
	for requested, want := range map[string]string{
		"": "main home", "inherit": "main home", "Opus": "big away", "big": "big away", "haiku": "main home", "literal": "literal home",
	} {
		m, warning, err := Resolve(models, requested)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, requested, m.Id+" "+m.BaseUrl, want)
		equal(t, requested+" warns", warning != "", requested == "haiku")
		equal(t, requested+" has the default's price", m.Price != nil, m.Id == "main")
	}

	models.Allowed = []string{"main"}
	if _, _, err := Resolve(models, "opus"); err == nil || !strings.Contains(err.Error(), `"big" is not allowed`) {
		t.Errorf("an alias for a model that is not allowed: %v", err)
	}
	if _, _, err := Resolve(&configv1.Models{MissingEndpoint: "set one"}, ""); err == nil || err.Error() != "set one" {
		t.Errorf("no endpoint: %v", err)
	}
}
