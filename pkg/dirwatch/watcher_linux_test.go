package dirwatch

import "testing"

func TestWatchersKeepToTheirShareOfInstances(t *testing.T) {
	root, all := t.TempDir(), instanceQuota
	instanceQuota = &quota{limit: func() int64 { return 1 }}
	defer func() { instanceQuota = all }()

	first := New(root, Contents)
	if first == nil {
		t.Skip("this file system gives no notices")
	}
	if New(root, Contents) != nil {
		t.Error("a watcher was made beyond the limit")
	}
	first.Add(root)
	first.Close()
	if instances, watches := instanceQuota.inUse.Load(), watchQuota.inUse.Load(); instances != 0 || watches != 0 {
		t.Errorf("%d instances and %d watches are still counted", instances, watches)
	}
}
