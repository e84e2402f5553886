package settings

import (
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
)

const masked = "********"

func secretName(name string) bool {
	name = strings.ToLower(name[strings.LastIndex(name, ".")+1:])
	if strings.Contains(name, "tokens") {
		return false
	}
	return slices.ContainsFunc([]string{"key", "token", "secret", "passw", "authorization", "credential", "cookie"},
		func(word string) bool { return strings.Contains(name, word) })
}

// mask hides the secrets in the value of a key.
func mask(name string, written any) any {
	if strings.HasPrefix(name, noticesKey) {
		return maskNotices(name, written)
	}
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		return maskVariable(variable, written)
	}
	return maskValue(name, written)
}

// MaskedJSON shows the value of a key without its secrets.
func MaskedJSON(name string, written any) string { return plaintext.JSON(mask(name, written)) }

// maskVariable shows only Skein's own variables and those that choose what runs: any other may be a secret, whatever its name.
func maskVariable(name string, written any) any {
	if !secretName(name) && matchesAny(append([]string{"OPENAI_*", "ANTHROPIC_*", "QWEN_*", "PATH"}, loaderVariables...), name) &&
		!strings.Contains(name, "HEADER") {
		return maskValue(name, written)
	}
	return hide(written)
}

func maskValue(name string, written any) any {
	switch written := written.(type) {
	case string:
		if name == "envKey" {
			return maskUnlessName(written)
		}
		if secretName(name) {
			return hide(written)
		}
		return MaskURL(written)
	case []any:
		items, previous := make([]any, len(written)), ""
		for i, item := range written {
			items[i] = maskValue("", item)
			if arg, ok := item.(string); ok && name == "args" {
				items[i], previous = maskArgument(previous, arg), arg
			}
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(written))
		for member, value := range written {
			switch name[strings.LastIndex(name, ".")+1:] {
			case "env":
				members[member] = maskVariable(member, value)
			case "headers", "customHeaders":
				members[member] = hide(value)
			default:
				members[member] = maskValue(member, value)
			}
		}
		return members
	}
	return written
}

// maskArgument hides the value in `--api-key x`, `--token=x` and `Authorization: x`.
func maskArgument(previous, arg string) string {
	// A shell's command line loses only single words, or a secret's name would hide what is run.
	if previous == "-c" && strings.Contains(arg, " ") {
		words := strings.Split(arg, " ")
		shown := make([]string, len(words))
		for i, word := range words {
			if shown[i] = word; !strings.ContainsAny(word, "(`;|") {
				shown[i] = maskArgument(strings.Join(words[max(i-1, 0):i], ""), word)
			}
			if i > 0 && strings.EqualFold(words[i-1], "Bearer") {
				shown[i] = hide(word)
			}
		}
		return strings.Join(shown, " ")
	}
	if strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") && secretName(previous) {
		return hide(arg)
	}
	if at := strings.IndexAny(arg, "=:"); at > 0 && !strings.Contains(arg[:at], " ") && secretName(arg[:at]) {
		return arg[:at+1] + hide(arg[at+1:])
	}
	return MaskURL(arg)
}

// hide names the variables that a value refers to. Those are no secret, and before trusting a folder
// one needs to see where it would send them.
func hide(written any) string {
	text, _ := written.(string)
	var used []string
	for _, parts := range reference().FindAllStringSubmatch(text, -1) {
		// What follows a $ in a password seldom looks like this.
		if name := parts[1] + parts[2]; parts[2] != "" || secretName(name) || name == strings.ToUpper(name) && strings.Contains(name, "_") {
			used = append(used, "$"+name)
		}
	}
	switch {
	case written == "", len(used) == 1 && used[0] == text:
		return text
	case len(used) > 0:
		return masked + " with " + strings.Join(used, ", ")
	}
	return masked
}

// maskUnlessName guards against a key that was pasted where its variable's name belongs.
func maskUnlessName(name string) string {
	if name != strings.ToUpper(name) || strings.Contains(name, "-") {
		return masked
	}
	return name
}

// MaskURL hides a URL's credentials and the values of its query.
func MaskURL(written string) string {
	u, err := url.Parse(written)
	if err != nil || u.Host == "" || u.User == nil && u.RawQuery == "" {
		return written
	}
	shown := u.Scheme + "://"
	if u.User != nil {
		password, _ := u.User.Password()
		shown += hide(u.User.Username()+":"+password) + "@"
	}
	shown += u.Host + u.Path
	separator := "?"
	for pair := range strings.FieldsFuncSeq(u.RawQuery, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		shown, separator = shown+separator+name+"="+hide(value), "&"
	}
	return shown
}
