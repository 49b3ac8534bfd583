package cli

import (
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/towline/towline/internal/report"
)

// terminalWidth returns the columns of standard output, or 0 if that is no terminal.
func terminalWidth() int {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return width
}

// table is aligned columns of users' text. Its first row holds the titles.
type table struct {
	rows  [][]string
	notes [][]string // for each row
}

func (t *table) add(notes []string, cells ...string) {
	for i := range cells {
		cells[i] = report.Printable(cells[i])
	}
	t.rows, t.notes = append(t.rows, cells), append(t.notes, notes)
}

// print writes each row with its notes below. To fit a width other than 0, it gives up the spare
// columns in turn.
func (t *table) print(w io.Writer, width int, spare ...string) error {
	lines := t.lines()
	for _, title := range spare {
		tooWide := func(line string) bool { return utf8.RuneCountInString(line) > width }
		if width == 0 || !slices.ContainsFunc(lines, tooWide) {
			break
		}
		at := slices.Index(t.rows[0], title)
		for i := range t.rows {
			t.rows[i] = slices.Delete(t.rows[i], at, at+1)
		}
		lines = t.lines()
	}
	for i, notes := range t.notes {
		for _, note := range notes {
			if first, _, _ := strings.Cut(note, "\n"); first != "" {
				lines[i] += "\n  " + report.Printable(first)
			}
		}
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n"))
	return err
}

// lines ends with an empty one.
func (t *table) lines() []string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		_, _ = io.WriteString(aligned, strings.Join(row, "\t")+"\n")
	}
	_ = aligned.Flush() // a Builder takes all
	return strings.Split(text.String(), "\n")
}
