package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
)

const megabyte = 1e6

// store measures how much is stored, and the memory that it takes to store and print large things.
func (b *bench) store() {
	const result = "Stored in %.0f MB, and %.2f MB more after two resumes. The run peaks at %.0f MiB, a resume at %.0f and `show` at %.0f"
	t := b.table("The store", "Work", "Measured")
	t.row("200 runs of 50 agents that read the same file of 34 KB", onceInRig("%.1f MB", sameFile))
	t.row("An agent of 200 turns", onceInRig("%.0f KB, or %.2f times what 100 turns take", journalGrowth))
	t.row("64 agents of 100 turns, each a read of 18 KB",
		onceInRig("Stored in %.1f MB. `show --transcripts` prints %.0f MB in %.0f MiB, or %.0f with `--json`", longTranscripts))
	t.row("600 MB of commands' output, in 300 parts", onceInRig("Stored in %.0f MB, and %.2f MB more after two resumes. "+
		"`show --transcripts` prints %.0f MB in %.0f MiB, or %.0f with `--json`", commandOutput(300, 2_000_000)))
	t.row("80 MB of commands' output, in 5 parts", onceInRig("Stored in %.0f MB, and %.2f MB more after two resumes. "+
		"`show --transcripts` prints %.0f MB in %.0f MiB, or %.0f with `--json`", commandOutput(5, 16_000_000)))
	t.row("A result of 50 MB: one string", onceInRig(result, largeResult(`return texts(50_000).join('')`)))
	t.row("A result of 50 MB: 50,000 objects", onceInRig(result, largeResult(`return texts(50_000).map((text, id) => ({ id, text }))`)))
}

// stored is the size of Skein's state, in MB.
func (r *rig) stored() (size float64, _ error) {
	err := filepath.Walk(filepath.Join(r.root, "state"), func(_ string, file fs.FileInfo, err error) error {
		if err == nil && file.Mode().IsRegular() {
			size += float64(file.Size()) / megabyte
		}
		return err
	})
	return size, err
}

func sameFile(r *rig) ([]float64, error) {
	for range 200 {
		if _, _, err := r.do(skein, job{lanes: 50, steps: 1, reads: 1, fileBytes: 34_000}); err != nil {
			return nil, err
		}
	}
	size, err := r.stored()
	return []float64{size}, err
}

// journalGrowth compares how much the state grows. The first run only lays out the store.
func journalGrowth(r *rig) ([]float64, error) {
	var sizes [3]float64
	for i, turns := range []int{2, 100, 200} {
		_, _, err := r.do(skein, job{lanes: 1, steps: 1, reads: turns})
		if err != nil {
			return nil, err
		}
		if sizes[i], err = r.stored(); err != nil {
			return nil, err
		}
	}
	return []float64{(sizes[2] - sizes[1]) * 1000, (sizes[2] - sizes[1]) / (sizes[1] - sizes[0])}, nil
}

func longTranscripts(r *rig) ([]float64, error) {
	ran, _, err := r.do(skein, job{lanes: 64, steps: 1, reads: 100, fileBytes: 18_000})
	if err != nil {
		return nil, err
	}
	size, sizeErr := r.stored()
	printing, err := r.printTranscripts(runIDPattern.FindString(ran.stdout))
	return append([]float64{size}, printing...), cmp.Or(sizeErr, err)
}

// printTranscripts gives the MB printed, and the peak of memory as text and as JSON.
func (r *rig) printTranscripts(id string) ([]float64, error) {
	asText, textErr := r.run("show", id, "--transcripts")
	asJSON, err := r.run("show", id, "--transcripts", "--json")
	return []float64{float64(asText.printed) / megabyte, asText.resident, asJSON.resident}, cmp.Or(textErr, err)
}

// commandOutput runs commands whose output is random, so that no two share any of it, and compression saves only a quarter.
func commandOutput(commands, bytes int) func(*rig) ([]float64, error) {
	script := fmt.Sprintf(`let size = 0
		for (let i = 0; i < %d; i++) size += (await exec('head -c %d /dev/urandom | base64 # ' + i)).stdout.length
		return size`, commands, bytes*57/77) // base64 makes a line of 77 bytes from 57
	return func(r *rig) ([]float64, error) {
		ran, err := r.runAndResume(script)
		if err != nil {
			return nil, err
		}
		printing, err := r.printTranscripts(ran.id)
		return append([]float64{ran.stored, ran.growth}, printing...), err
	}
}

// randomTexts defines texts(n), which gives n strings of 1,000 bytes. They are cut from random text, at places that never repeat.
const randomTexts = `const { stdout } = await exec('head -c 1500000 /dev/urandom | base64 | tr -d "\\n"')
const texts = (n) => Array.from({ length: n }, (_, i) => stdout.substr(i * 7919 % (stdout.length - 1000), 1000))
`

func largeResult(statement string) func(*rig) ([]float64, error) {
	return func(r *rig) ([]float64, error) {
		ran, err := r.runAndResume(randomTexts + statement)
		if err != nil {
			return nil, err
		}
		shown, err := r.run("show", ran.id, "--json")
		if err == nil && min(ran.first.printed, ran.resume.printed, shown.printed) < 50*megabyte {
			err = fmt.Errorf("the result was not printed whole: %.300s", shown.stdout)
		}
		return []float64{ran.stored, ran.growth, ran.first.resident, ran.resume.resident, shown.resident}, err
	}
}

// resumedRun is a run that was resumed twice. stored is the store's size before that, and growth what the resumes added, in MB.
type resumedRun struct {
	id             string
	first, resume  cost
	stored, growth float64
}

func (r *rig) runAndResume(script string) (ran resumedRun, err error) {
	if err = r.save("large", script); err != nil {
		return ran, err
	}
	if ran.first, err = r.run("run", "large", "--json"); err != nil {
		return ran, err
	}
	ran.id = runIDPattern.FindString(ran.first.stdout)
	if ran.stored, err = r.stored(); err != nil {
		return ran, err
	}
	for range 2 {
		if ran.resume, err = r.run("resume", ran.id, "--json"); err != nil {
			return ran, err
		}
	}
	after, err := r.stored()
	ran.growth = after - ran.stored
	return ran, err
}
