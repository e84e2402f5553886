package runnerv1

import "time"

// WorkingTime is how long all of a run's attempts took, as usage covers them all. One that has not ended counts until now.
func (x *Run) WorkingTime(now time.Time) time.Duration {
	if x.GetEndTime() != nil {
		now = x.GetEndTime().AsTime()
	}
	return time.Duration(x.GetEarlierMillis())*time.Millisecond + max(now.Sub(x.GetAttemptTime().AsTime()), 0)
}
