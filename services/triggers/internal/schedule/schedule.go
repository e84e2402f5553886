// Package schedule says when a cron expression is next due in a time zone.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	cron "github.com/netresearch/go-cron"
)

// The syntax is crontab's, in which a day matches by either of its two fields, with an optional field for seconds.
const syntax = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom

const everyHour = 1<<24 - 1

// Schedule is a parsed expression.
type Schedule struct {
	times cron.Schedule
	zone  *time.Location
	// byWallClock is set if it names hours of the day. Then a change to or from summer time neither drops nor repeats a firing.
	byWallClock bool
}

// Parse reads an expression. An empty zone is UTC.
func Parse(expression, zoneName string) (Schedule, error) {
	zone, err := time.LoadLocation(zoneName)
	// Replicas need not agree on what is local.
	if err != nil || zoneName == "Local" {
		return Schedule{}, fmt.Errorf("%q is not a time zone; give one such as UTC or Europe/Berlin", zoneName)
	}
	if strings.Contains(expression, "TZ=") {
		return Schedule{}, errors.New("give the time zone apart from the cron expression")
	}
	times, err := cron.MustNewParser(syntax).Parse(strings.TrimSpace(expression))
	if err != nil {
		return Schedule{}, fmt.Errorf("%q is not a cron expression such as \"0 3 * * *\": %w", expression, err)
	}
	fields, hasFields := times.(*cron.SpecSchedule)
	s := Schedule{times: times, zone: zone, byWallClock: hasFields && fields.Hour&everyHour != everyHour}
	if s.Next(time.Now()).IsZero() {
		return Schedule{}, fmt.Errorf("%q is never due", expression)
	}
	return s, nil
}

// Next gives the first firing that is later than after, or the zero time if there is none.
func (s Schedule) Next(after time.Time) time.Time {
	if !s.byWallClock {
		return s.times.Next(after.In(s.zone))
	}
	for wall := s.wallClock(after); ; {
		if wall = s.times.Next(wall); wall.IsZero() {
			return wall
		}
		if due := s.firstInstant(wall); due.After(after) {
			return due
		}
	}
}

// wallClock is what the zone's clocks show at t, written as a time in UTC.
func (s Schedule) wallClock(t time.Time) time.Time {
	_, offset := t.In(s.zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstant is when the zone's clocks first reach a reading, or jump past it.
func (s Schedule) firstInstant(wall time.Time) time.Time {
	// No zone is a day away from UTC, so the search starts early enough.
	for period := wall.Add(-24 * time.Hour).In(s.zone); ; {
		_, offset := period.Zone()
		_, end := period.ZoneBounds()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if instant.Before(period) {
			return period
		}
		if end.IsZero() || instant.Before(end) {
			return instant
		}
		period = end
	}
}
