package settings

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const noticesKey = "skein.notices"

var (
	noticeEvents = []string{"completed", "failed", "cancelled", "interrupted", "paused", "waiting"}
	noticeFields = []string{"url", "secret", "command", "on", "triggers"}
)

// NoticeDestinations gives the entries of skein.notices, and adds the faulty ones to Dropped.
func (s *Settings) NoticeDestinations() (all []*configv1.NoticeDestination) {
	s.eachMember(noticesKey, func(name string, data any) error {
		to, err := readDestination(data, s.values[noticesKey].written.(map[string]any)[name])
		if err == nil {
			to.Name = name
			all = append(all, to)
		}
		return err
	})
	return all
}

func readDestination(data, written any) (_ *configv1.NoticeDestination, err error) {
	fields, ok := data.(map[string]any)
	if !ok {
		return nil, errors.New("it must be an object with a url or a command")
	}
	to := &configv1.NoticeDestination{}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		value, isText := fields[field], true
		switch field {
		case "url":
			to.Url, isText = value.(string)
		case "secret":
			to.Secret, isText = value.(string)
		case "command":
			// As written: a variable in it is the shell's to expand.
			to.Command, isText = written.(map[string]any)[field].(string)
		case "on":
			to.Events, err = lowerCaseList(value)
		case "triggers":
			to.Triggers, err = lowerCaseList(value)
		default:
			return nil, fmt.Errorf("it has no field %q; there are %s", field, strings.Join(noticeFields, ", "))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		} else if !isText {
			return nil, fmt.Errorf("%s: it must be a string", field)
		}
	}
	to.Url, to.Secret = strings.TrimSpace(to.Url), strings.TrimSpace(to.Secret)
	return to, checkDestination(to)
}

func lowerCaseList(value any) ([]string, error) {
	words, err := toList(value)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words, err
}

func checkDestination(to *configv1.NoticeDestination) error {
	for _, event := range to.Events {
		if !slices.Contains(noticeEvents, event) {
			return fmt.Errorf("on: there is no event %q; choose from %s", event, strings.Join(noticeEvents, ", "))
		}
	}
	address, err := url.Parse(to.Url)
	isWebAddress := err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
	encodedKey, isEncoded := strings.CutPrefix(to.Secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	switch {
	case (to.Url == "") == (to.Command == ""):
		return errors.New("it must have either a url or a command")
	case isUnexpanded(to.Url), isUnexpanded(to.Secret):
		return errors.New("it names a variable that is not set")
	case to.Url != "" && !isWebAddress:
		return errors.New("url: it must start with https:// or http://")
	case isEncoded && (err != nil || len(key) == 0):
		return errors.New("secret: one that starts with whsec_ must go on in base64")
	}
	return nil
}

func isUnexpanded(text string) bool { return text != "" && reference().FindString(text) == text }

// noticeSecrets are the destinations' secrets and URLs. Whoever has the URL of a chat's webhook can post to it.
func (s *Settings) noticeSecrets() (secrets []string) {
	for _, to := range s.NoticeDestinations() {
		secrets = append(secrets, to.Url, to.Secret)
	}
	return secrets
}

// maskNotices shows of a destination only what it is told about.
func maskNotices(name string, written any) any {
	if members, ok := written.(map[string]any); ok {
		shown := make(map[string]any, len(members))
		for member, value := range members {
			shown[member] = maskNotices(member, value)
		}
		return shown
	}
	if name == "on" || name == "triggers" {
		return written
	}
	return hide(written)
}

// CommandEnv is the environment of a command that belongs to no run or session.
func (s *Settings) CommandEnv() []string { return s.commandEnv(s.readProviders()) }
