package runner_test

import (
	"bytes"
	"testing"
	"time"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestARunsTimeCoversAllItsAttempts(t *testing.T) {
	b := newBench(t)
	first := b.run(`await new Promise((done) => setTimeout(done, 30)); return agent('one')`)
	second := first.resume()
	took := func(run *runnerv1.Run) time.Duration {
		return run.GetEndTime().AsTime().Sub(run.GetAttemptTime().AsTime())
	}
	want := took(first.GetRun()).Truncate(time.Millisecond) + took(second.GetRun())
	if got := second.GetRun().WorkingTime(time.Now()); got != want || second.GetRun().GetEarlierMillis() < 30 {
		t.Errorf("time = %v, of which %d ms earlier; want %v", got, second.GetRun().GetEarlierMillis(), want)
	}
}

func TestDigestsTellCallsApartByTheirWholeText(t *testing.T) {
	b := newBench(t)
	run := b.run(`const start = 'x'.repeat(5000); for (const end of 'aab') await agent(start + end)`)
	records := must(b.GetCallDigests(b.Context(), &runnerv1.GetCallDigestsRequest{Id: run.GetRun().GetId()})).GetRecords()
	digests := func(call int) *runnerv1.CallDigests { return records[run.GetCalls()[call].GetRecord()] }
	if !bytes.Equal(digests(0).GetRequest(), digests(1).GetRequest()) || bytes.Equal(digests(0).GetRequest(), digests(2).GetRequest()) {
		t.Errorf("want only the first two requests equal: %v", records)
	}
	if !bytes.Equal(digests(0).GetResult(), digests(1).GetResult()) || bytes.Equal(digests(0).GetResult(), digests(2).GetResult()) {
		t.Errorf("want only the first two results equal: %v", records)
	}
}
