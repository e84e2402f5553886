package markdown

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/progress"
)

const (
	columnGap = 2
	minColumn = 6
)

// table draws lines that start with a bar. They stay prose unless they are a table that can fit.
func table(lines []string, width int) (rows []string) {
	if len(lines) < 2 || strings.Trim(lines[1], "|-: ") != "" {
		return asProse(lines, width)
	}
	var grid [][]string
	var widths []int
	for _, line := range slices.Concat(lines[:1], lines[2:]) {
		row := cells(line)
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 1)
			}
			widths[column] = max(widths[column], ansi.StringWidth(flow(inline(cell, 0), width)[0]))
			if ansi.StringWidth(cell) > width {
				widths[column] = width
			}
		}
		grid = append(grid, row)
	}
	if len(widths)*(minColumn+columnGap) > width+columnGap {
		return asProse(lines, width)
	}
	for total(widths) > width {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	rows = append(tableRow(grid[0], widths, bold), progress.Faint(strings.Repeat("─", total(widths))))
	for _, row := range grid[1:] {
		rows = append(rows, tableRow(row, widths, 0)...)
	}
	return rows
}

func asProse(lines []string, width int) (rows []string) {
	for _, line := range lines {
		rows = append(rows, prose(line, width)...)
	}
	return rows
}

func cells(line string) []string {
	const escapedBar = "\x00" // which cleaned text never holds
	row := strings.Split(strings.TrimSuffix(strings.ReplaceAll(line[1:], `\|`, escapedBar), "|"), "|")
	for i, cell := range row {
		row[i] = strings.ReplaceAll(strings.TrimSpace(cell), escapedBar, "|")
	}
	return row
}

func total(widths []int) int {
	sum := columnGap * (len(widths) - 1)
	for _, width := range widths {
		sum += width
	}
	return sum
}

func tableRow(cells []string, widths []int, look look) (rows []string) {
	start := 0
	for column, cell := range cells {
		for i, part := range flow(inline(cell, look), widths[column]) {
			if i == len(rows) {
				rows = append(rows, "")
			}
			rows[i] += strings.Repeat(" ", max(start-ansi.StringWidth(rows[i]), 0)) + part
		}
		start += widths[column] + columnGap
	}
	return rows
}
