package resume

import (
	"slices"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// candidates are the unclaimed records of one key.
type candidates struct{ finished, unfinished queue }

func (c *candidates) add(record *journalv1.Record) {
	q := &c.unfinished
	if record.GetState() == Finished {
		q = &c.finished
	}
	q.records = append(q.records, record)
}

// take prefers valid to stale, finished to unfinished, then the earliest. It gives nil if none is left.
func (c *candidates) take(staleBefore int64) *journalv1.Record {
	if c == nil {
		return nil
	}
	for _, q := range []*queue{&c.finished, &c.unfinished} {
		if record := q.takeValid(staleBefore); record != nil {
			return record
		}
	}
	if record := c.finished.takeFirst(); record != nil {
		return record
	}
	return c.unfinished.takeFirst()
}

func (c *candidates) holds(record *journalv1.Record) bool {
	return c.finished.holds(record) || c.unfinished.holds(record)
}

func valid(record *journalv1.Record, staleBefore int64) bool {
	return !record.GetSuperseded() && seen(record) > staleBefore
}

// queue remembers how far it has searched, or n identical prompts would take n² steps.
type queue struct {
	// records holds nil for each that was taken.
	records []*journalv1.Record
	// All before first are taken, and all before next are taken or stale at searchedFor.
	first, next int
	searchedFor int64
}

func (q *queue) takeValid(staleBefore int64) *journalv1.Record {
	if staleBefore < q.searchedFor {
		q.next = q.first
	}
	for q.searchedFor = staleBefore; q.next < len(q.records); q.next++ {
		if record := q.records[q.next]; record != nil && valid(record, staleBefore) {
			return q.remove(q.next)
		}
	}
	return nil
}

func (q *queue) holds(record *journalv1.Record) bool {
	return slices.Contains(q.records[q.first:], record)
}

func (q *queue) takeFirst() *journalv1.Record {
	if q.first == len(q.records) {
		return nil
	}
	return q.remove(q.first)
}

func (q *queue) remove(i int) *journalv1.Record {
	record := q.records[i]
	q.records[i] = nil
	for q.first < len(q.records) && q.records[q.first] == nil {
		q.first++
	}
	return record
}
