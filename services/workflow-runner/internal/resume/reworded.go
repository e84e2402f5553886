package resume

import (
	"bytes"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// A command's text is in its key, and often holds a result, as in `gh pr create --body ${summary}`. Once a resume has
// redone the summary, the command has no record, and yet it would open a second pull request. So such a reworded command
// is held like a stale one. It is known by its site: the place in the script that gives it.
// A command with another time limit is held in the same way.

// commandSites has, by site and by CommandKey, the records of commands that may have had effects beyond the project.
type commandSites map[string][]*journalv1.Record

// sitesOf puts last the commands that already have a stand-in.
func sitesOf(records []*journalv1.Record) commandSites {
	hasStandIn, standInKeys := map[int64]bool{}, map[int64][]byte{}
	for _, record := range records {
		hasStandIn[record.GetStandsFor()], standInKeys[record.GetStandsFor()] = true, record.GetCommandKey()
	}
	sites := commandSites{}
	for _, last := range []bool{false, true} {
		for _, record := range records {
			hadEffects := record.GetLastWrite() != nil && !record.GetContained() && record.GetState() != Retired
			key := record.GetCommandKey()
			if bytes.Equal(key, standInKeys[record.GetId()]) {
				key = nil // its stand-in has taken its place, and one run of a command holds one call
			}
			for _, name := range []string{string(record.GetSite()), string(key)} {
				if name != "" && hadEffects && hasStandIn[record.GetId()] == last {
					sites[name] = append(sites[name], record)
				}
			}
		}
	}
	return sites
}

// Reworded finds an earlier command that a new one may be another wording of. The plan has no Record if there is none.
// newestResult is the position of the newest result that the script has had.
func (l *Ledger) Reworded(call Call, plan Plan, exec *scriptv1.Exec, newestResult int64) Plan {
	if plan.Reason != reasonNew || call.Repeatable {
		return Plan{}
	}
	for key := string(CommandKey(exec)); len(l.sites[key]) > 0; {
		record := l.sites[key][0]
		if l.sites[key] = l.sites[key][1:]; !l.isClaimed(record) {
			return Plan{Record: record, ValueStart: l.valueStarts[record.GetId()]}
		}
	}
	for site := string(exec.GetSite()); len(l.sites[site]) > 0; {
		record := l.sites[site][0]
		l.sites[site] = l.sites[site][1:]
		// With no result newer than the command, only an edit of the script can have changed its text, and that asks for the new one.
		editedAway := record.GetGeneration() < l.generation && newestResult < record.GetStarted()
		if !editedAway && !l.isClaimed(record) {
			// It stays on the list: when a loop has more commands than before, nothing says which of them is this one.
			l.sites[site] = append(l.sites[site], record)
			return Plan{Record: record, ValueStart: l.valueStarts[record.GetId()]}
		}
	}
	return Plan{}
}

// StandIn stores a stale copy of an earlier command's record under a reworded call's key, and gives the plan that holds the call.
// Later attempts then treat it as any stale command. This one holds it even under Keep: the match is a guess that no one has seen.
func (l *Ledger) StandIn(call Call, plan Plan, exec *scriptv1.Exec, earlier *journalv1.Record, valueJSON string) Plan {
	l.lastID++
	record := &journalv1.Record{
		Id: l.lastID, Key: call.Key[:], Label: call.Label, Generation: l.generation, Nth: plan.nth, Superseded: true,
		StandsFor: earlier.GetId(), Previous: earlier.GetId(), Site: earlier.GetSite(), State: earlier.GetState(), ValueJson: valueJSON,
		Started: earlier.GetStarted(), Finished: earlier.GetFinished(), LastWrite: earlier.GetLastWrite(),
		StartTime: earlier.GetStartTime(), EndTime: earlier.GetEndTime(), CommandKey: CommandKey(exec),
	}
	l.Save(record)
	return Plan{Step: Hold, Reason: reasonStale, Record: record, nth: plan.nth, superseded: true}
}
