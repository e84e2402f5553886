package runnerv1

// Plus returns the sum of two savings, either of which may be nil.
func (x *Saving) Plus(other *Saving) *Saving {
	if other == nil {
		return x
	}
	return &Saving{
		Turns: x.GetTurns() + other.Turns, Tokens: x.GetTokens() + other.Tokens,
		Cost: x.GetCost() + other.Cost, OutputTokens: x.GetOutputTokens() + other.OutputTokens,
	}
}
