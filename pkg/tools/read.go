package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools/internal/search"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const defaultReadLines = 2000

type readArgs struct {
	FilePath string `json:"file_path"`
	Offset   int    `json:"offset"`
	Limit    int    `json:"limit"`
}

func readFileTool() Tool {
	return Typed(rules.ToolRead,
		"Read a text file, or list a folder. Each line comes after its number and a tab, which are not part of the file. "+
			"A long file comes in parts. To read several files, make several calls in one turn.",
		`{"type": "object", "properties": {
			"file_path": {"type": "string", "description": "Absolute, or relative to the working folder"},
			"offset": {"type": "integer", "description": "Lines to skip"},
			"limit": {"type": "integer", "description": "Most lines to read (default 2000)"}
		}, "required": ["file_path"]}`,
		func(env *Env, args readArgs) (*Call, error) {
			target, err := env.locateFile(args.FilePath)
			if err != nil {
				return nil, err
			}
			if args.Offset < 0 {
				return nil, errors.New("offset cannot be negative")
			}
			return &Call{
				Action:     target.action(rules.ToolRead, agentv1.ActionKind_ACTION_KIND_READ),
				Concurrent: true,
				Run: func(ctx context.Context) (Result, error) {
					text, err := read(ctx, env, target, args)
					return resultUnlessCancelled(ctx, text, err)
				},
			}, nil
		})
}

// resultUnlessCancelled tells the agent's cancellation from the tool's failure.
func resultUnlessCancelled(ctx context.Context, text string, err error) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	return resultOf(text, err)
}

// readBuffer is the memory that a read works in. Reads are the commonest tool calls, so it is used again.
type readBuffer struct {
	lines *bufio.Reader
	out   []byte
}

var readBuffers = sync.Pool{New: func() any {
	return &readBuffer{lines: bufio.NewReaderSize(nil, search.SniffBytes), out: make([]byte, 0, MaxOutput+1<<10)}
}}

func read(ctx context.Context, env *Env, target place, args readArgs) (string, error) {
	file, info, err := target.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.IsDir() {
		return listFolder(env, target, file)
	}
	buffers := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buffers)
	lines := buffers.lines
	lines.Reset(plaintext.NewReader(file))
	if start, _ := lines.Peek(search.SniffBytes); search.IsBinary(start) {
		return "", fmt.Errorf("%s is a binary file of %d bytes", target, info.Size())
	}
	if args.Limit <= 0 {
		args.Limit = defaultReadLines
	}

	out := buffers.out[:0]
	var line []byte
	for number := 1; ; number++ {
		var cut bool
		line, cut, err = nextLine(ctx, lines, line[:0])
		switch {
		case errors.Is(err, io.EOF) && number == 1:
			return "(The file is empty.)", nil
		case errors.Is(err, io.EOF) && len(out) == 0:
			return "", fmt.Errorf("offset %d is past the end: %s has %d lines", args.Offset, target, number-1)
		case errors.Is(err, io.EOF):
			return string(out), nil
		case err != nil:
			return "", target.explain(err)
		case number <= args.Offset:
			continue
		case number-args.Offset > args.Limit, len(out) > 0 && len(out)+len(line) > MaxOutput:
			return string(fmt.Appendf(out, "(The file goes on: continue with offset %d.)", number-1)), nil
		}
		out = append(append(strconv.AppendInt(out, int64(number), 10), '\t'), line...)
		if cut {
			out = append(out, "… (The line is cut here.)"...)
		}
		out = append(out, '\n')
	}
}

// nextLine appends a line without its ending, and no more of it than a result can hold.
func nextLine(ctx context.Context, from *bufio.Reader, line []byte) (_ []byte, cut bool, err error) {
	for more, first := true, true; more; first = false {
		var part []byte
		if part, more, err = from.ReadLine(); err != nil && (first || !errors.Is(err, io.EOF)) {
			return nil, false, err
		}
		if from.Buffered() == 0 && ctx.Err() != nil {
			return nil, false, ctx.Err()
		}
		room := MaxOutput - len(line)
		cut = cut || len(part) > room
		line = append(line, part[:min(room, len(part))]...)
	}
	return line, cut, nil
}

func listFolder(env *Env, target place, folder *os.File) (string, error) {
	entries, err := folder.ReadDir(-1)
	if err != nil {
		return "", target.explain(err)
	}
	visible := env.Policy.SearchFilter(rules.ToolRead, target.root, target.real)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !files.IsTemp(name) && visible(filepath.Join(target.real, name)) {
			if entry.IsDir() {
				name += "/"
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return fmt.Sprintf("%s is a folder with %d entries:\n%s", target, len(names), strings.Join(names, "\n")), nil
}
