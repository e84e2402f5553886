package triggersv1

const (
	// WebhookPrefix is the path at which a gateway takes deliveries. A trigger's id follows it.
	WebhookPrefix = "/hooks/"
	// MaxWebhookBytes is the largest body of a delivery.
	MaxWebhookBytes = 1 << 20
)
