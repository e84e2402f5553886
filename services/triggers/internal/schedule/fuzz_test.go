package schedule

import (
	"testing"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Firings move forward, and asking later, but before the next one, gives the same one.
func FuzzNext(f *testing.F) {
	f.Add("30 2 * * *", uint8(1), uint32(1774740000))
	f.Add("*/20 * 1-3 * * SUN", uint8(2), uint32(1775300000))
	f.Add("@daily", uint8(3), uint32(1325150000))
	f.Add("0 0 29 2 *", uint8(0), uint32(0))
	// Lord Howe's clocks change by half an hour, and Apia's skipped a day in 2011.
	zones := []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia", "America/Sao_Paulo"}
	f.Fuzz(func(t *testing.T, expression string, zone uint8, seconds uint32) {
		schedule, err := Parse(expression, zones[int(zone)%len(zones)])
		if err != nil {
			return
		}
		// An interval, such as @every 1h, counts from whenever it is asked.
		_, hasFixedTimes := schedule.times.(*cron.SpecSchedule)
		for after, i := time.Unix(int64(seconds), 0), 0; i < 4; i++ {
			due := schedule.Next(after)
			if due.IsZero() {
				return
			}
			if !due.After(after) {
				t.Fatalf("the firing after %s is at %s", after, due)
			}
			halfway := after.Add(due.Sub(after) / 2)
			if again := schedule.Next(halfway); hasFixedTimes && !again.Equal(due) {
				t.Fatalf("the firing after %s is at %s, but that after %s is at %s", after, due, halfway, again)
			}
			after = due
		}
	})
}
