package rules

import (
	"cmp"
	"fmt"
	"strings"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// CheckCeiling refuses a mode that is looser than skein.limits.approvalMode, and names the file that sets that.
func CheckCeiling(ceilings *configv1.Ceilings, mode string) error {
	ceiling := ceilings.GetApprovalMode()
	if ceiling == "" || Stricter(mode, ceiling) == mode {
		return nil
	}
	return fmt.Errorf("the mode %s is beyond the ceiling of %s, which skein.limits.approvalMode sets in %s",
		mode, ceiling, ceilings.GetApprovalModeSource())
}

// equivalentMode is the mode that allow rules amount to: yolo if one allows every command,
// auto-edit if one allows every edit of the project, and otherwise the strictest.
func equivalentMode(allow string) string {
	mode := ModePlan
	for _, text := range Split(allow) {
		r, err := parseRule(text)
		if err != nil {
			continue
		}
		switch isBlanket := strings.Trim(r.spec, "*:./ ") == ""; {
		case isBlanket && r.covers(ToolShell):
			return ModeYolo
		case isBlanket && (r.covers(ToolEdit) || r.covers(ToolWrite)):
			mode = ModeAutoEdit
		}
	}
	return mode
}

// CheckDailyCost refuses more spend once a person has reached skein.limits.maxDailyCost.
func CheckDailyCost(ceiling *configv1.Ceiling, costToday float64) error {
	if ceiling == nil || costToday < ceiling.GetValue() {
		return nil
	}
	return fmt.Errorf("today's spend is %.4g, and skein.limits.maxDailyCost in %s allows a person %g; a new day starts at 00:00 UTC",
		costToday, ceiling.GetSource(), ceiling.GetValue())
}

// CheckAllowRules refuses a caller's allow rules that amount to a mode beyond the ceiling.
func CheckAllowRules(ceilings *configv1.Ceilings, allow []string) error {
	for _, rule := range allow {
		if err := CheckCeiling(ceilings, equivalentMode(rule)); err != nil {
			return fmt.Errorf("the rule %s allows as much as a mode, and %w", rule, err)
		}
	}
	return nil
}

// CheckUnpriced refuses a model without a price wherever there is a ceiling on cost, which it would pass unseen.
func CheckUnpriced(ceilings *configv1.Ceilings, model string) error {
	ceiling := cmp.Or(ceilings.GetMaxDailyCost(), ceilings.GetMaxCost())
	if ceiling == nil {
		return nil
	}
	return fmt.Errorf("the ceiling on cost in %s needs a price for the model %q: set one under skein.prices", ceiling.GetSource(), model)
}
