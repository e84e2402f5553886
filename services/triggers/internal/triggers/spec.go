package triggers

import (
	"encoding/json"
	"strings"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/schedule"
	"github.com/skein/skein/services/triggers/internal/signature"
)

const (
	maxNameBytes   = 64
	minSecretBytes = 16
)

// foldName spells a trigger's name as it is stored.
func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// checkSpec finds now what would otherwise fail at night.
func checkSpec(spec *triggersv1.Spec) error {
	name := spec.GetName()
	const letters, marks = "abcdefghijklmnopqrstuvwxyz0123456789", "._-"
	if name == "" || len(name) > maxNameBytes || strings.Trim(name, letters+marks) != "" || strings.Contains(marks, name[:1]) {
		return errorf(ErrInvalid,
			"a trigger's name is up to %d letters, digits, dots, dashes and underscores, and starts with a letter or digit",
			maxNameBytes)
	}
	switch {
	case spec.GetWorkflow() == "":
		return errorf(ErrInvalid, "name a saved workflow")
	case (spec.GetSchedule() == nil) == (spec.GetWebhook() == nil):
		return errorf(ErrInvalid, "give either a schedule or a webhook")
	case spec.GetWebhook() != nil && spec.GetArgsJson() != "":
		return errorf(ErrInvalid, "a webhook's args are the body of each delivery, so it takes none of its own")
	case spec.GetWebhook().GetRateLimit() < 0:
		return errorf(ErrInvalid, "the rate limit cannot be negative")
	case spec.GetGitRef() != "" && !gitrepo.IsRefName(spec.GetGitRef()):
		return errorf(ErrInvalid, "%q is not the name of a git ref", spec.GetGitRef())
	}
	if s := spec.GetSchedule(); s != nil {
		if _, err := schedule.Parse(s.GetCron(), s.GetTimeZone()); err != nil {
			return errorf(ErrInvalid, "%v", err)
		}
	}
	for _, rule := range spec.GetPolicy().GetAllow() {
		if err := rules.Validate(rule); err != nil {
			return errorf(ErrInvalid, "allow rule %q: %v", rule, err)
		}
	}
	return checkArgs(spec.GetArgsJson())
}

func checkArgs(text string) error {
	switch {
	case len(text) > triggersv1.MaxWebhookBytes:
		return errorf(ErrInvalid, "a trigger's args are limited to %d MiB", triggersv1.MaxWebhookBytes>>20)
	case text != "" && !json.Valid([]byte(text)):
		return errorf(ErrInvalid, "the args are not valid JSON")
	}
	return nil
}

func checkSecret(spec *triggersv1.Spec, secret string) error {
	switch {
	case spec.GetWebhook() == nil && secret != "":
		return errorf(ErrInvalid, "only a webhook has a secret")
	case spec.GetWebhook() == nil:
		return nil
	case len(strings.TrimPrefix(secret, "whsec_")) < minSecretBytes:
		return errorf(ErrInvalid, "a webhook needs a secret of %d characters or more", minSecretBytes)
	}
	if err := signature.CheckSecret(secret); err != nil {
		return errorf(ErrInvalid, "%v", err)
	}
	return nil
}

// checkCaps is an early word only. The runner holds each run to the ceilings of its own day.
func checkCaps(policy *runnerv1.Policy, ceilings *configv1.Ceilings) error {
	caps := policy.GetCaps()
	if !(caps.GetMaxCost() >= 0) || caps.GetMaxTotalTokens() < 0 || policy.GetBudget() < 0 {
		return errorf(ErrInvalid, "a cap or a budget cannot be negative")
	}
	if ceiling := ceilings.GetMaxCost(); ceiling != nil && caps.GetMaxCost() > ceiling.GetValue() {
		return errorf(ErrRefused, "the cap on cost is above the ceiling of %v in %s", ceiling.GetValue(), ceiling.GetSource())
	}
	if ceiling := ceilings.GetMaxTotalTokens(); ceiling != nil && float64(caps.GetMaxTotalTokens()) > ceiling.GetValue() {
		return errorf(ErrRefused, "the cap on tokens is above the ceiling of %.0f in %s", ceiling.GetValue(), ceiling.GetSource())
	}
	return nil
}
