package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// scalar is a string that may have been written as a number or a boolean, as ports and switches often are.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case '{', '[':
		return errors.New("args and env hold strings")
	}
	*s = scalar(data)
	return nil
}

// number is an amount, which may have been written as text: that is all that a $VAR can give.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	parsed, ok := parseNumber(strings.Trim(string(data), `"`))
	if !ok && string(data) != "null" {
		return fmt.Errorf("%.40s is not a number, 0 or more", data)
	}
	*n = number(parsed)
	return nil
}

func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > math.MaxInt32 {
		return 0, false
	}
	return n, true
}
