package settings

import (
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// lowersCeiling reports whether a file's value is below that of every file before it.
// So the lowest ceiling holds, whichever scope sets it.
func (s loader) lowersCeiling(k *key, l layer, data any) bool {
	current := s.values[k.name]
	if current == nil {
		return true
	}
	var isLower bool
	switch value := data.(type) {
	case string:
		isLower = rules.Stricter(current.data.(string), value) != current.data
	case float64:
		isLower = value < current.data.(float64)
	}
	if !isLower {
		// A System file's general ceiling is not at fault where a project has a lower one.
		quiet := data == current.data || l.scope == ScopeSystem
		s.drop(drop{key: k.name, written: data, source: l.path, reason: current.sources[0] + " sets a lower ceiling", quiet: quiet})
	}
	return isLower
}

func (s *Settings) ceilings() *configv1.Ceilings {
	amount := func(name string) *configv1.Ceiling {
		if v := s.values[name]; v != nil {
			return &configv1.Ceiling{Value: v.data.(float64), Source: v.sources[0]}
		}
		return nil
	}
	ceilings := &configv1.Ceilings{
		MaxCost:        amount("skein.limits.maxCost"),
		MaxTotalTokens: amount("skein.limits.maxTotalTokens"),
		MaxDailyCost:   amount("skein.limits.maxDailyCost"),
	}
	if v := s.values["skein.limits.approvalMode"]; v != nil {
		ceilings.ApprovalMode, ceilings.ApprovalModeSource = v.data.(string), v.sources[0]
	}
	return ceilings
}

// ApplyCeilings holds a snapshot to skein.limits. What the caller asked for beyond them is an error,
// while a default mode beyond them is only lowered, since the caller did not choose it.
func (s *Settings) ApplyCeilings(snapshot *configv1.Snapshot, askedMode string, askedRules []string) error {
	snapshot.Ceilings = s.ceilings()
	mode := snapshot.Permissions.ApprovalMode
	if err := rules.CheckCeiling(snapshot.Ceilings, mode); err != nil {
		if askedMode != "" {
			return err
		}
		snapshot.Permissions.ApprovalMode = snapshot.Ceilings.ApprovalMode
		if v := s.values["tools.approvalMode"]; v != nil {
			s.Ignore("tools.approvalMode", v.sources[0], err.Error())
		}
	}
	return rules.CheckAllowRules(snapshot.Ceilings, askedRules)
}
