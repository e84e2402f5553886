package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02 15:04 -0700", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestFirings(t *testing.T) {
	for _, c := range []struct {
		name, cron, zone, after string
		want                    []string
	}{
		{"a skipped hour", "30 2 * * *", "Europe/Berlin", "2027-03-27 12:00 +0100",
			[]string{"2027-03-28 03:00 +0200", "2027-03-29 02:30 +0200"}},
		{
			"a repeated hour", "30 2 * * *", "Europe/Berlin", "2027-10-30 12:00 +0200",
			[]string{"2027-10-31 02:30 +0200", "2027-11-01 02:30 +0100"},
		},
		{"from inside the repeat", "30 1 * * *", "America/New_York", "2027-11-07 01:10 -0500", []string{"2027-11-08 01:30 -0500"}},
		{"every hour keeps its pace", "0 * * * *", "Europe/Berlin", "2027-10-31 01:30 +0200",
			[]string{"2027-10-31 02:00 +0200", "2027-10-31 02:00 +0100"}},
		{"a skipped midnight", "@daily", "America/Santiago", "2027-09-04 12:00 -0400",
			[]string{"2027-09-05 01:00 -0300", "2027-09-06 00:00 -0300"}},
		{
			"either field of the day", "0 0 13 * FRI", "", "2027-01-09 00:00 +0000",
			[]string{"2027-01-13 00:00 +0000", "2027-01-15 00:00 +0000"},
		},
		{"Sunday as 7", " 0 0 * * 7\r\n", "UTC", "2027-01-01 00:00 +0000", []string{"2027-01-03 00:00 +0000"}},
		{"an interval", "@every 90m", "Asia/Kolkata", "2027-01-01 00:00 +0000", []string{"2027-01-01 01:30 +0000"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := Parse(c.cron, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			var got, want []time.Time
			now := at(t, c.after)
			for _, next := range c.want {
				now = s.Next(now)
				got, want = append(got, now), append(want, at(t, next))
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestADailyScheduleFiresOnceOnEachDayOfAYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca"} {
		for hour := range 24 {
			s, err := Parse(fmt.Sprintf("15 %d * * *", hour), zone)
			if err != nil {
				t.Fatal(err)
			}
			now := time.Date(2027, 1, 1, 0, 0, 0, 0, s.zone)
			for day := 1; day <= 365; day++ {
				if now = s.Next(now); now.In(s.zone).YearDay() != day {
					t.Fatalf("%s at %d:15: firing %d is at %v", zone, hour, day, now.In(s.zone))
				}
			}
		}
	}
}

func TestBadSchedules(t *testing.T) {
	for _, c := range [][3]string{
		{"0 25 * * *", "", "not a cron expression"}, {"", "", "not a cron expression"}, {"0 0 30 2 *", "", "never due"},
		{"@daily", "Mars/Base", "not a time zone"}, {"@daily", "Local", "not a time zone"}, {"CRON_TZ=UTC @daily", "", "apart"},
	} {
		if _, err := Parse(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("Parse(%q, %q) = %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
