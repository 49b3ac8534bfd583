package window

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

// An item is overdue once it has taken this many times what items take, and at least minOverdue.
const (
	overdueFactor = 4
	minOverdue    = time.Second
	// minLag is what a round trip and the clock's ticks may add to that before its worker lags.
	minLag = 250 * time.Millisecond
	// passOver is how long a lagging worker of a pure function waits for another try.
	passOver = 20 * time.Second
)

// item is in one of four states: waiting, granted to one or two workers, parked, or finished.
type item struct {
	number   int64
	source   *Source
	cut      source.Cut
	fraction float64
	try      int            // how often it was parked
	layout   *source.Layout // that of this try; nil before it is handed out

	grants []*grant
	handed int // how often it was handed out

	finished    bool
	holder      *member // keeps the result; nil if the item has no records
	rows, bytes int
	kept        int // what its answers take beyond that, while they wait for a table
	batch       *batch

	held  *heldResult
	fetch backoff // of the request for its result, while the window gathers
}

func (it *item) weight() int64 { return int64(itemWeight + len(it.cut.Data) + it.bytes + it.kept) }

// grant is an item in a worker's hands, or on its way there.
type grant struct {
	item    *item
	worker  *member
	ticket  int64
	since   time.Duration
	backoff backoff
}

// HearWorker takes in a worker's request. It returns the reports that were news.
func (w *Window) HearWorker(r *protocol.WorkerRequest) (news []protocol.Done) {
	m, latest := w.workers.hear(r.Request, w.now)
	if latest {
		m.halted, m.idle, m.paused = r.Halted, r.Idle, r.Paused
	}
	if latest && r.Calls != nil {
		m.calls = *r.Calls
	}
	if latest && r.Away {
		w.dropWorker(m)
	}
	for _, done := range r.Done {
		if w.finish(m, done) {
			news = append(news, done)
		}
	}
	if latest && !m.gone && r.Clock != 0 {
		w.echoWorker(m, r.Request)
	}
	w.advance()
	return news
}

// finish takes the first result of an item.
func (w *Window) finish(m *member, done protocol.Done) bool {
	it := w.item(done.Item)
	if it == nil || it.finished || m.gone {
		return false
	}
	if done.Unsettled != "" {
		if done.Try != it.try || len(it.grants) == 0 {
			return false
		}
		w.withdraw(it)
		it.try++
		w.parked = append(w.parked, it)
		return true
	}
	w.withdraw(it)
	it.finished, it.holder = true, m
	if it.batch != nil || w.ready.holds(it, w.committed) {
		// It was done again after its holder left, and its size is counted already.
		w.rowsBatched = w.rowsBatched || done.Rows > 0
		w.askForResults(it.batch, []*item{it})
		return true
	}
	w.bytes -= it.weight() // it may count a result whose holder has left
	it.rows, it.bytes, it.kept = done.Rows, done.Bytes, done.Kept
	w.bytes += it.weight()
	m.records += int64(it.cut.Records)
	m.cost = blend(m.cost, done.Cost.Seconds()/float64(it.cut.Records))
	if w.rate() > 0 {
		w.allowance += float64(done.Reused) // the rate is for calls
	}
	w.sizer.observe(it.cut.Records, done)
	return true
}

// withdraw takes an item out of workers' hands and out of the queues.
func (w *Window) withdraw(it *item) {
	for _, g := range it.grants {
		if g.worker.lag = 0; w.config.Pure && w.now-g.since > minLag+overdueFactor*w.sizer.usual() {
			g.worker.lag = passOver
		}
		delete(g.worker.grants, g.ticket)
	}
	same := func(other *item) bool { return other == it }
	if len(it.grants) == 0 {
		w.waiting = slices.DeleteFunc(w.waiting, same)
		w.parked = slices.DeleteFunc(w.parked, same)
	}
	it.grants = nil
}

// echoWorker repairs what was lost between the streamer and a worker.
func (w *Window) echoWorker(m *member, r protocol.Request) {
	echo := &protocol.Echo{Clock: r.Clock}
	if m.leaving {
		m.granted = m.asked
	}
	for _, ticket := range r.Open {
		if g := m.grants[ticket]; g != nil {
			if g.backoff.due(w.now) {
				w.sendItem(g)
			}
		} else if ticket <= m.granted {
			echo.Void = append(echo.Void, ticket)
		}
	}
	for _, ticket := range slices.Sorted(maps.Keys(m.grants)) {
		echo.Unfinished = append(echo.Unfinished, m.grants[ticket].item.number)
	}
	w.tell(m, protocol.Message{Echo: echo})
}

// dropWorker gives a worker's items, and those whose results it kept, to others.
func (w *Window) dropWorker(m *member) {
	m.gone = true
	for _, it := range w.items {
		had := len(it.grants)
		it.grants = slices.DeleteFunc(it.grants, func(g *grant) bool { return g.worker == m })
		if it.holder == m || had > 0 && len(it.grants) == 0 {
			it.finished, it.holder, it.fetch = false, nil, backoff{}
			w.waiting = append(w.waiting, it)
		}
	}
	clear(m.grants)
	w.sortWaiting()
}

func (w *Window) sortWaiting() {
	slices.SortFunc(w.waiting, func(a, b *item) int { return cmp.Compare(a.number, b.number) })
}

// SourceOf returns the source of an item in the window, and the layout that it was first handed
// out with on this try.
func (w *Window) SourceOf(number int64) (*Source, *source.Layout) {
	it := w.item(number)
	return it.source, it.layout
}

// Unpark hands out again the items of a source whose layout has been settled.
func (w *Window) Unpark(settled *Source) {
	w.parked = slices.DeleteFunc(w.parked, func(it *item) bool {
		if it.source == settled {
			it.layout = nil
			w.waiting = append(w.waiting, it)
		}
		return it.source == settled
	})
	w.sortWaiting()
	w.advance()
}

func (w *Window) late(g *grant) bool {
	return w.now-g.since > max(minOverdue, overdueFactor*w.sizer.usual())
}

func (w *Window) findOverdue() {
	w.overdue = w.overdue[:0]
	if !w.config.Pure {
		return
	}
	for _, m := range w.workers.members {
		for _, g := range m.grants {
			if len(g.item.grants) == 1 && w.late(g) {
				w.overdue = append(w.overdue, g.item)
			}
		}
	}
	slices.SortFunc(w.overdue, func(a, b *item) int { return cmp.Compare(a.number, b.number) })
}

// handOutItems answers tickets, and is the only place that does: overdue items first, since
// everything behind them waits.
func (w *Window) handOutItems() {
	if w.halted {
		return
	}
	w.overdue = slices.DeleteFunc(w.overdue, func(it *item) bool {
		return len(it.grants) != 1 || w.grantItem(it, it.grants[0].worker)
	})
	for len(w.waiting) > 0 && !w.heldBack(w.waiting[0]) && w.grantItem(w.waiting[0], nil) {
		if w.rate() > 0 {
			w.allowance -= float64(w.waiting[0].cut.Records)
		}
		w.waiting[0] = nil
		w.waiting = w.waiting[1:]
	}
}

func (w *Window) throttled() bool { return w.rate() > 0 && w.allowance <= 0 }

func (w *Window) grantItem(it *item, except *member) bool {
	m, ticket := w.workers.grant(except)
	if m == nil {
		return false
	}
	g := &grant{item: it, worker: m, ticket: ticket, since: w.now, backoff: newBackoff(w.now)}
	m.grants[ticket] = g
	it.layout = cmp.Or(it.layout, it.source.Layout)
	it.grants = append(it.grants, g)
	it.handed++
	w.sendItem(g)
	return true
}

func (w *Window) sendItem(g *grant) {
	it := g.item
	w.tell(g.worker, protocol.Message{Body: it.cut.Data, Item: &protocol.Item{
		Ticket: g.ticket, Number: it.number, Try: it.try, Repeat: w.repeats || it.handed > 1,
		Source: it.source.Name, Layout: it.layout, Line: it.cut.Line, Records: it.cut.Records,
	}})
}
