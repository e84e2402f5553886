package vm

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/dop251/goja"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/runes"
	"golang.org/x/text/unicode/norm"
)

// field reads an option that may be absent, as may the object that holds it.
func field(options goja.Value, name string) goja.Value {
	if object, ok := options.(*goja.Object); ok {
		if value := object.Get(name); !absent(value) {
			return value
		}
	}
	return goja.Undefined()
}

// localeOf gives the first locale of an argument, or English.
func localeOf(v goja.Value) string {
	if list, ok := asArray(v); ok {
		v = list.GetIdx(0)
	}
	if absent(v) {
		return "en"
	}
	return v.String()
}

func (p *polyfills) localeCompare() native {
	type settings struct {
		locale     string
		ignoreCase bool
	}
	collators := map[settings]*collate.Collator{}
	return func(c goja.FunctionCall) goja.Value {
		if absent(c.This) {
			p.throw("localeCompare() was called on %s", kindOf(c.This))
		}
		sensitivity := field(c.Argument(2), "sensitivity").String()
		s := settings{localeOf(c.Argument(1)), sensitivity == "base" || sensitivity == "accent"}
		if collators[s] == nil {
			var options []collate.Option
			if s.ignoreCase {
				options = append(options, collate.IgnoreCase)
			}
			collators[s] = collate.New(language.Make(s.locale), options...)
		}
		// collate's own options for these misplace a 0, and ignore accents only along with case.
		key := func(v goja.Value) string {
			text := norm.NFD.String(v.String())
			if field(c.Argument(2), "numeric").ToBoolean() {
				text = digitRuns().ReplaceAllStringFunc(text, func(digits string) string {
					digits = strings.TrimLeft(digits, "0")
					return fmt.Sprintf("%04d%s", len(digits), digits)
				})
			}
			if sensitivity == "base" || sensitivity == "case" {
				text = runes.Remove(runes.In(unicode.Mn)).String(text)
			}
			return text
		}
		return p.js.ToValue(collators[s].CompareString(key(c.This), key(c.Argument(0))))
	}
}

var digitRuns = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9]+`) })

// formatNumber is toLocaleString for English. What it cannot do as V8 would, it says in the log.
func (p *polyfills) formatNumber(c goja.FunctionCall) goja.Value {
	options := c.Argument(1)
	prefix, suffix, fewest, most := "", "", int64(0), int64(3)
	locale := localeOf(c.Argument(0))
	exact := locale == "en" || locale == "en-US" || locale == "en-GB"
	switch style := field(options, "style"); {
	case style.String() == "percent":
		suffix, most = "%", 0
	case style.String() == "currency" && field(options, "currency").String() == "USD":
		prefix, fewest, most = "$", 2, 2
	case !absent(style) && style.String() != "decimal":
		exact = false
	}
	if digits := field(options, "minimumFractionDigits"); !absent(digits) {
		fewest = min(max(digits.ToInteger(), 0), 100)
		most = max(most, fewest)
	}
	if digits := field(options, "maximumFractionDigits"); !absent(digits) {
		most = min(max(digits.ToInteger(), 0), 100)
		fewest = min(fewest, most)
	}
	if object, ok := options.(*goja.Object); ok {
		for _, name := range object.Keys() {
			switch name {
			case "style", "currency", "minimumFractionDigits", "maximumFractionDigits", "useGrouping":
			default:
				exact = false
			}
		}
	}
	if !exact && !p.warnedOfLocale {
		p.warnedOfLocale = true
		p.warn("a number's toLocaleString() is always en-US here, and takes only fraction digits, useGrouping, percent and USD")
	}

	decimal := c.This.String()
	if _, big := c.This.Export().(*big.Int); !big {
		number := c.This.ToFloat()
		if math.IsNaN(number) {
			return p.js.ToValue(prefix + "NaN" + suffix)
		}
		// V8 rounds the shortest decimal form, so 1.005 goes up.
		decimal = strconv.FormatFloat(number, 'f', -1, 64)
	}
	decimal, negative := strings.CutPrefix(decimal, "-")
	if negative {
		prefix = "-" + prefix
	}
	value, finite := new(big.Rat).SetString(decimal)
	if !finite {
		return p.js.ToValue(prefix + "∞" + suffix)
	}
	if suffix == "%" {
		value.Mul(value, big.NewRat(100, 1))
	}
	whole, fraction, _ := strings.Cut(value.FloatString(int(most)), ".")
	if grouping := field(options, "useGrouping"); absent(grouping) || grouping.ToBoolean() {
		for i := len(whole) - 3; i > 0; i -= 3 {
			whole = whole[:i] + "," + whole[i:]
		}
	}
	if fraction = fraction[:fewest] + strings.TrimRight(fraction[fewest:], "0"); fraction != "" {
		whole += "." + fraction
	}
	return p.js.ToValue(prefix + whole + suffix)
}
