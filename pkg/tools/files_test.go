package tools_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func TestReadFile(t *testing.T) {
	b := newBench(t, map[string]string{
		"plain": "one\ntwo", "windows": "\ufeffone\r\ntwo\r\n", "utf16": "\xff\xfeo\x00n\x00e\x00\n\x00t\x00w\x00o\x00",
		"latin": "caf\xe9", "empty": "", "binary": "\x7fELF\x00", "dir/a": "", "dir/.env": "", "dir/sub/b": "",
		"long": strings.Repeat("x", 1<<20) + "\nend", "many": strings.Repeat(strings.Repeat("y", 99)+"\n", 5000),
	})
	for _, name := range []string{"plain", "windows", "utf16"} {
		b.want("read_file", args{"file_path": name}, "1\tone\n2\ttwo\n")
	}
	b.want("read_file", args{"file_path": "plain", "limit": 1}, "1\tone\n(The file goes on: continue with offset 1.)")
	b.want("read_file", args{"file_path": "latin"}, "1\tcaf\uFFFD\n")
	b.want("read_file", args{"file_path": "empty"}, "(The file is empty.)")
	b.want("read_file", args{"file_path": "dir"}, "dir is a folder with 2 entries:\na\nsub/")
	b.want("read_file", args{"file_path": "long", "offset": 1}, "2\tend\n")
	for _, name := range []string{"long", "many"} {
		if got := b.call("read_file", args{"file_path": name}).Text; !strings.Contains(got, "continue with offset") ||
			strings.Contains(got, "left out") {
			t.Errorf("%s ends with %q", name, got[len(got)-100:])
		}
	}
	b.must(syscall.Mkfifo(b.path("pipe"), 0o600))
	b.wantError("read_file", args{"file_path": "pipe"}, "not a regular file")
	b.wantError("read_file", args{"file_path": "binary"}, "binary file")
	b.wantError("read_file", args{"file_path": "missing"}, "missing: no such file")
	b.wantError("read_file", args{"file_path": "plain", "offset": 2}, "has 2 lines")
}

func TestEditKeepsTheFileAsItWasSaved(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"LF":       {"a\nb\nc\nd", "a\nX\nY\nZ\nd"},
		"CRLF":     {"a\r\nb\r\nc\r\nd\r\n", "a\r\nX\r\nY\r\nZ\r\nd\r\n"},
		"mixed":    {"a\nb\r\nc\r\nd\n", "a\nX\r\nY\r\nZ\r\nd\n"},
		"BOM":      {"\ufeffb\nc", "\ufeffX\nY\nZ"},
		"Latin-1":  {"\xe9\nb\nc\n", "\xe9\nX\nY\nZ\n"},
		"UTF-16BE": {"\xfe\xff\x00b\x00\n\x00c", "\xfe\xff\x00X\x00\n\x00Y\x00\n\x00Z"},
	} {
		b := newBench(t, map[string]string{"f": c.before})
		b.must(os.Chmod(b.path("f"), 0o751))
		b.must(os.Symlink("f", b.path("link")))
		result := b.call("edit", args{"file_path": "link", "old_string": "b\nc", "new_string": "X\nY\nZ"})
		info, _ := os.Stat(b.path("f"))
		entries, _ := os.ReadDir(b.Root)
		if got := b.read("f"); got != c.after || info.Mode() != 0o751 || len(entries) != 2 {
			t.Errorf("%s: %q, mode %v, %d files, after %v", name, got, info.Mode(), len(entries), result)
		}
	}
}

func TestEditGivesTheSameTextWithEitherLineEnding(t *testing.T) {
	b := newBench(t, nil)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	rapid.Check(t, func(t *rapid.T) {
		text, old := "c\n"+rapid.StringMatching(`[ab\n]{0,12}`).Draw(t, "text"), rapid.StringMatching(`[ab\n]{1,3}`).Draw(t, "old")
		replacement := rapid.StringMatching(`[x\n]{0,3}`).Draw(t, "new")
		b.write("f", crlf(text))
		b.call("edit", args{"file_path": "f", "old_string": old, "new_string": replacement, "replace_all": true})
		if got, want := b.read("f"), crlf(strings.ReplaceAll(text, old, replacement)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestFailedEditsChangeNothing(t *testing.T) {
	const text = "aaa\n\tif x {\n"
	b := newBench(t, map[string]string{"f": text, "locked": text})
	b.must(os.Chmod(b.path("locked"), 0o444))
	for old, why := range map[string]string{"aa": "occurs 2 times", "zzz": "not in the file", "    if x {": "white space",
		"": "use write_file", "new": "the same"} {
		b.wantError("edit", args{"file_path": "f", "old_string": old, "new_string": "new"}, why)
	}
	b.wantError("edit", args{"file_path": "gone/f", "old_string": "a", "new_string": "b"}, "no such file")
	b.wantError("write_file", args{"file_path": "locked", "content": "b"}, "read-only")
	b.wantError("write_file", args{"file_path": ".", "content": "b"}, "is a folder")
	if entries, _ := os.ReadDir(b.Root); b.read("f") != text || b.read("locked") != text || len(entries) != 2 {
		t.Errorf("the project changed: %v", entries)
	}
}

func TestWriteFile(t *testing.T) {
	b := newBench(t, map[string]string{"windows": "\ufeffa\r\n"})
	b.want("write_file", args{"file_path": "new/dir/f", "content": "text\n"}, "Created new/dir/f.")
	b.want("write_file", args{"file_path": "windows", "content": "b\nc\n"}, "Replaced windows.")
	b.call("write_file", args{"file_path": "../approved/f", "content": "outside"})
	if got := b.read("new/dir/f") + b.read("windows") + b.read("../approved/f"); got != "text\n\ufeffb\r\nc\r\noutside" {
		t.Errorf("the files hold %q", got)
	}
}

func TestConcurrentEditsAllLand(t *testing.T) {
	const agents = 24
	var text strings.Builder
	for i := range agents {
		fmt.Fprintf(&text, "todo %d;\n", i)
	}
	b := newBench(t, map[string]string{"f": text.String()})
	var running sync.WaitGroup
	for i := range agents {
		running.Go(func() {
			b.call("edit", args{"file_path": "f", "old_string": fmt.Sprintf("todo %d;", i), "new_string": "done"})
		})
	}
	running.Wait()
	if got := b.read("f"); got != strings.Repeat("done\n", agents) {
		t.Errorf("edits were lost:\n%s", got)
	}
}

func TestALinkSwappedInAfterApprovalIsNotFollowed(t *testing.T) {
	for tool, a := range map[string]args{
		"read_file":         {"file_path": "dir/f"},
		"write_file":        {"file_path": "dir/f", "content": "changed"},
		"grep_search":       {"pattern": "private", "path": "dir"},
		"run_shell_command": {"command": "cat f", "directory": "dir"},
	} {
		b := newBench(t, map[string]string{"dir/f": "public", "../elsewhere/f": "private"})
		call, err := b.prepare(tool, a)
		b.must(err)
		b.must(os.RemoveAll(b.path("dir")))
		b.must(os.Symlink("../elsewhere", b.path("dir")))
		if result, _ := call.Run(t.Context()); !result.IsError || b.read("../elsewhere/f") != "private" {
			t.Errorf("%s followed the link: %v", tool, result)
		}
	}
}

func TestARemovedWorktreeIsNotReplacedByAnotherFolder(t *testing.T) {
	b := newBench(t, nil)
	b.must(os.Remove(b.Root))
	b.wantError("write_file", args{"file_path": "f", "content": ""}, "no longer exists")
	b.wantError("run_shell_command", args{"command": "pwd"}, "does not exist")
}

func TestAFileInAnotherEncodingLosesNoCharacter(t *testing.T) {
	b := newBench(t, map[string]string{"f": "caf\xe9 au lait"})
	b.wantError("write_file", args{"file_path": "f", "content": "caf\uFFFD noir"}, "not UTF-8")
	b.wantError("edit", args{"file_path": "f", "old_string": "lait", "new_string": "crème"}, "not UTF-8")
	if got := b.read("f"); got != "caf\xe9 au lait" {
		t.Errorf("the file is now %q", got)
	}
}
