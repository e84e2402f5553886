package cli

import (
	"strconv"
	"strings"
	"time"
)

// ParseAge reads a length of time such as 90m, 12h or 30d.
func ParseAge(text string) (age time.Duration, ok bool) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}
