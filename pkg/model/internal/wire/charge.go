package wire

// Charge is the part of a usage report in which a provider says what it charged.
type Charge struct {
	// Cost is OpenRouter's. With the user's own key, the provider behind it charges too.
	Cost        any  `json:"cost"`
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
	// Ticks is xAI's.
	Ticks float64 `json:"cost_in_usd_ticks"`
}

// Dollars gives nil if the report names no charge.
func (c Charge) Dollars() *float64 {
	const ticksPerDollar = 1e10
	switch cost, reported := c.Cost.(float64); {
	case reported && c.OwnKey:
		return new(cost + c.CostDetails.Upstream)
	case reported:
		return &cost
	case c.Ticks > 0:
		return new(c.Ticks / ticksPerDollar)
	}
	return nil
}
