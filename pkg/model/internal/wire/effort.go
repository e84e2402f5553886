package wire

import "slices"

// NoReasoning is the effort that turns reasoning off.
const NoReasoning = "none"

var efforts = [...]string{NoReasoning, "minimal", "low", "medium", "high", "xhigh", "max"}

// RefusedEfforts marks the efforts that a model does not take.
type RefusedEfforts [len(efforts)]bool

// Nearest returns the effort to send, or "" for none. Many models stop at high, so the two above it step down.
func (r RefusedEfforts) Nearest(asked string) string {
	i := slices.Index(efforts[:], asked)
	switch {
	case i < 0:
		return ""
	case !r[i]:
		return asked
	case asked == "xhigh", asked == "max":
		return r.Nearest(efforts[i-1])
	}
	return ""
}

// With adds an effort that Nearest gave.
func (r RefusedEfforts) With(sent string) RefusedEfforts {
	r[slices.Index(efforts[:], sent)] = true
	return r
}
