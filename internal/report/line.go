package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	// redrawEvery is also how often the run's speed is looked at.
	redrawEvery = 200 * time.Millisecond
	// firstDraw leaves a job that ends at once with nothing but its receipt.
	firstDraw = 500 * time.Millisecond
	// firstPlain and plainEvery space out lines that go to a log, where each one stays.
	firstPlain = 2 * time.Second
	plainEvery = 10 * time.Second

	barCells = 15
	// minSource is the least room that a source's name is squeezed into.
	minSource = 16
)

// Line shows a run's status: on a terminal as one line that is redrawn, elsewhere as a plain
// line now and then. It is safe for concurrent use.
type Line struct {
	columns func() int // of the terminal; 0 where there is none
	pace    pace
	plain   time.Duration // when the next plain line is due

	mu    sync.Mutex
	w     io.Writer
	shown string // what is on the terminal's last row
}

// NewLine returns a Line that writes to w, which must be an *os.File to count as a terminal.
func NewLine(w io.Writer) *Line {
	return &Line{w: w, plain: firstPlain, columns: func() int {
		file, ok := w.(*os.File)
		if !ok || os.Getenv("TERM") == "dumb" {
			return 0
		}
		columns, _, _ := term.GetSize(int(file.Fd()))
		return columns
	}}
}

// Watch shows a run's status until stop is called, which erases it.
func (l *Line) Watch(status func() job.Status) (stop func()) {
	ticker, stopped := time.NewTicker(redrawEvery), make(chan struct{})
	go func() {
		for began := time.Now(); ; {
			select {
			case <-stopped:
				return
			case now := <-ticker.C:
				l.tick(status(), now, now.Sub(began))
			}
		}
	}()
	return func() {
		ticker.Stop()
		stopped <- struct{}{}
		l.show("")
	}
}

func (l *Line) tick(s job.Status, now time.Time, age time.Duration) {
	s = secret.MaskAll(s)
	l.pace.observe(s, now)
	switch columns := l.columns(); {
	case columns > 0 && age >= firstDraw:
		l.show(fitLine(s, &l.pace, columns-1)) // some terminals wrap at the last column
	case columns <= 0 && age >= l.plain:
		l.plain = age + plainEvery
		_, _ = fmt.Fprintln(l, join(lineFields(s, &l.pace, false)))
	}
}

// Write puts whole lines, such as a log's, above the status line.
func (l *Line) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shown := l.shown
	l.draw("")
	defer l.draw(shown)
	return l.w.Write(p)
}

func (l *Line) show(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draw(text)
}

// draw overwrites with spaces, not escape codes, so it works on every console. The cursor rests
// at the row's start, where an echoed ^C is overwritten too.
func (l *Line) draw(text string) {
	if text == l.shown {
		return
	}
	stale := cells(l.shown)
	if columns := l.columns(); columns > 0 {
		stale = min(stale, columns-1) // the window may have shrunk
	}
	_, _ = io.WriteString(l.w, "\r"+text+strings.Repeat(" ", max(0, stale-cells(text)))+"\r")
	l.shown = text
}

// The fields of the line, in the order shown.
const (
	sourceField = iota
	barField
	percentField
	countField
	rateField
	rejectedField
	workersField
	leftField
	causeField
	fieldCount
)

func lineFields(s job.Status, p *pace, bar bool) []string {
	f := make([]string, fieldCount)
	f[sourceField] = Printable(s.Source)
	if s.Fraction >= 0 {
		fraction := min(s.Fraction, 1)
		f[percentField] = fmt.Sprintf("%d%%", int(fraction*100))
		if full := int(fraction * barCells); bar {
			f[barField] = strings.Repeat("█", full) + strings.Repeat("░", barCells-full)
		}
	}
	f[countField] = brief(float64(s.Counts.Read+s.Planned)) + " " + s.Unit
	f[rateField] = brief(p.rate()) + "/s"
	if s.Counts.Rejected > 0 {
		f[rejectedField] = brief(float64(s.Counts.Rejected)) + " rejected"
	}
	if n := slots(s.Workers); n > 0 {
		f[workersField] = plural(int64(n), "worker")
	}
	if left := p.left(); left > 0 && !limitOf(s).Stall {
		f[leftField] = clock(left) + " left"
	}
	f[causeField] = limitOf(s).Cause
	if s.Detail != "" {
		f[causeField] += ": " + Printable(s.Detail)
	}
	return f
}

// fitLine gives up the fields that matter least until the line fits. The cause is kept longest.
func fitLine(s job.Status, p *pace, room int) string {
	f := lineFields(s, p, true)
	over := func() int { return cells(join(f)) - room }
	f[sourceField] = clip(f[sourceField], max(minSource, cells(f[sourceField])-over()))
	for _, field := range []int{workersField, barField, sourceField, rateField, rejectedField, leftField} {
		if over() > 0 {
			f[field] = ""
		}
	}
	return clip(join(f), room)
}

func join(fields []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(fields), func(f string) bool { return f == "" }), "  ")
}

// slots counts the workers or writers of the members that are still there.
func slots(members []job.Member) int {
	n := 0
	for _, m := range members {
		if !m.Gone {
			n += m.Slots
		}
	}
	return n
}
