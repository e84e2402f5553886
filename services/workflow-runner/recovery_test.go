package runner_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
)

func TestARecoveryNeitherLoosensTheModeNorTurnsItIntoAFlag(t *testing.T) {
	for name, c := range map[string]struct{ atStart, atRestart, recovered, atResume string }{
		"tightened after the restart":  {atStart: "yolo", atRestart: "yolo", recovered: "yolo", atResume: "default"},
		"tightened before the restart": {atStart: "yolo", atRestart: "default", recovered: "default", atResume: "default"},
		"loosened before the restart":  {atStart: "default", atRestart: "yolo", recovered: "default", atResume: "yolo"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			setMode := func(mode string) { b.settings(`{"tools": {"approvalMode": "` + mode + `"}}`) }
			setMode(c.atStart)
			b.model.On("stuck", hang)
			server := b.process(true)
			id := server.start(`await agent('stuck'); return agent('write')`, mode(""))
			b.model.Wait("stuck", 1)
			server.service.Close()

			setMode(c.atRestart)
			server = b.process(true)
			b.check(server.service.Recover(b.Context()))
			b.model.Wait("stuck", 2)
			server.interrupt(id)
			run := server.wait(id)
			if got := run.GetRun().GetApprovalMode(); got != c.recovered {
				t.Errorf("the recovery ran in %s mode; want %s", got, c.recovered)
			}

			setMode(c.atResume)
			b.model.On("stuck", scripted.Say("free"))
			b.writer("write")
			if got := run.resume().GetRun().GetApprovalMode(); got != c.atResume {
				t.Errorf("the resume ran in %s mode; want %s", got, c.atResume)
			}
			if wrote := b.read("log.txt") != ""; wrote != (c.atResume == "yolo") {
				t.Errorf("in %s mode, wrote = %v", c.atResume, wrote)
			}
		})
	}
}
