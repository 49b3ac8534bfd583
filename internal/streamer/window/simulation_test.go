package window

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

const step = 50 * time.Millisecond

// weather is what a simulated network and its machines do to a run.
type weather struct {
	drop, double float64       // the chance for each message
	delay        time.Duration // the most for most messages; a few take twenty times that
	die, freeze  float64       // the chance for each member at each step
}

// simulation runs a window against model workers and writers, and a model ledger that takes a
// batch only at its turn. Records are the numbers from 1, and an item's line is its first.
type simulation struct {
	t       *testing.T
	rand    *rand.Rand
	weather weather
	window  *Window
	now     time.Duration
	events  map[time.Duration][]func()

	records, cut int64
	cost         time.Duration // of one record
	members      []*simMember

	table    []int64
	ledger   job.Position
	runs     map[int64]int              // how often each record's function ran
	asked    map[string]int64           // the highest ticket that reached the window
	answers  map[string]map[int64]int64 // what each ticket was answered with
	contents map[int64][2]int64         // each batch's first and last item
	peak     int64
}

type simMember struct {
	id      string
	writer  bool
	slots   int
	slow    time.Duration // multiplies the cost
	dead    bool
	thaw    time.Duration
	seq     int64
	tickets protocol.Tickets

	working map[int64]bool
	results map[int64][2]int64 // by item: its first record, and how many
	epoch   int64
	turn    job.Position
	batches []*protocol.Batch
}

func newSimulation(t *testing.T, seed uint64, config Config, w weather) *simulation {
	s := &simulation{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), weather: w, window: New(config),
		events: map[time.Duration][]func(){}, runs: map[int64]int{},
		asked: map[string]int64{}, answers: map[string]map[int64]int64{}, contents: map[int64][2]int64{},
	}
	s.window.HasTable(true)
	return s
}

func (s *simulation) join(writer bool, slots int) *simMember {
	m := &simMember{
		id: fmt.Sprint("m", len(s.members)), writer: writer, slots: slots, slow: 1,
		working: map[int64]bool{}, results: map[int64][2]int64{},
	}
	s.members = append(s.members, m)
	s.answers[m.id] = map[int64]int64{}
	return m
}

func (s *simulation) member(id string) *simMember {
	return s.members[slices.IndexFunc(s.members, func(m *simMember) bool { return m.id == id })]
}

func (s *simulation) after(d time.Duration, f func()) {
	at := (s.now + d).Round(time.Millisecond)
	s.events[at] = append(s.events[at], f)
}

// on runs f on a member once it is awake, unless it has died.
func (s *simulation) on(m *simMember, f func()) func() {
	return func() {
		switch {
		case m.dead:
		case m.thaw > s.now:
			s.after(m.thaw-s.now, s.on(m, f))
		default:
			f()
		}
	}
}

// post delivers a message never, once or twice, and late.
func (s *simulation) post(deliver func()) {
	for copies := 1; copies > 0 && s.rand.Float64() >= s.weather.drop; copies-- {
		delay := time.Duration(s.rand.Int64N(int64(s.weather.delay) + 1))
		if s.rand.IntN(20) == 0 {
			delay *= 20
		}
		s.after(delay, deliver)
		if s.rand.Float64() < s.weather.double {
			copies++
		}
	}
}

func (s *simulation) request(m *simMember, heartbeat bool, done ...protocol.Done) {
	asked := m.tickets.Ask(m.slots, len(m.working)+len(m.batches))
	if !asked && !heartbeat && len(done) == 0 {
		return
	}
	m.seq++
	r := protocol.Request{Member: m.id, Name: m.id, Slots: m.slots, Seq: m.seq}
	if heartbeat {
		r.Clock = s.now + 1
	}
	m.tickets.Fill(&r)
	writer := &protocol.WriterRequest{Request: r, Position: m.turn}
	for _, b := range m.batches {
		for item := b.First; item <= b.Last; item++ {
			if _, have := m.results[item]; !have && !slices.Contains(b.Empty, item) {
				writer.Lacking = append(writer.Lacking, item)
			}
		}
	}
	s.post(func() {
		s.asked[m.id] = max(s.asked[m.id], r.Asked)
		if m.writer {
			s.window.HearWriter(writer)
		} else {
			s.window.HearWorker(&protocol.WorkerRequest{Request: r, Done: done})
		}
		s.flush()
	})
}

// flush feeds the window and posts what it says, checking that it says nothing unasked.
func (s *simulation) flush() {
	from := &Source{Name: "numbers", Layout: &source.Layout{}}
	for limit, wanted := s.window.Wants(); wanted; limit, wanted = s.window.Wants() {
		n := min(int64(limit.Records), s.records-s.cut, 200)
		cut := source.Cut{Data: make([]byte, n), Line: s.cut + 1, Records: int(n)}
		s.cut += n
		cut.Watermark = job.Watermark{Records: s.cut, Done: n == 0}
		s.window.Add(from, cut, 0)
		if n == 0 {
			s.window.Close()
		}
	}
	s.peak = max(s.peak, s.window.bytes)
	for _, out := range s.window.Outbox() {
		if item := out.Message.Item; item != nil {
			s.checkAnswer(out.Member, item.Ticket, item.Number)
		}
		if b := out.Message.Batch; b != nil {
			s.checkAnswer(out.Member, b.Ticket, b.Number)
			if was, known := s.contents[b.Number]; known && was != [2]int64{b.First, b.Last} {
				s.t.Fatalf("batch %d was items %v, and is now %d to %d", b.Number, was, b.First, b.Last)
			}
			s.contents[b.Number] = [2]int64{b.First, b.Last}
		}
		m := s.member(out.Member)
		s.post(s.on(m, func() { s.hear(m, out.Message) }))
	}
}

func (s *simulation) checkAnswer(member string, ticket, number int64) {
	if ticket < 1 || ticket > s.asked[member] {
		s.t.Fatalf("%s got an answer to ticket %d, having asked for %d", member, ticket, s.asked[member])
	}
	if was, known := s.answers[member][ticket]; known && was != number {
		s.t.Fatalf("%s's ticket %d was answered with %d and with %d", member, ticket, was, number)
	}
	s.answers[member][ticket] = number
}

func (s *simulation) reports(m *simMember, items ...int64) (done []protocol.Done) {
	for _, item := range items {
		if r, have := m.results[item]; have {
			took := time.Duration(r[1]) * s.cost * m.slow
			done = append(done, protocol.Done{Item: item, Rows: int(r[1]), Bytes: int(r[1]), Took: took, Cost: took})
		}
	}
	return done
}

func (s *simulation) hear(m *simMember, message protocol.Message) {
	switch {
	case message.Echo != nil:
		m.tickets.Echoed(message.Echo, s.now+1)
		s.request(m, false, s.reports(m, message.Echo.Unfinished...)...)
	case message.Item != nil && m.tickets.Take(message.Item.Ticket):
		s.work(m, message.Item)
	case message.Send != nil:
		writer := s.member(message.Send.Writer)
		for _, item := range message.Send.Items {
			if r, have := m.results[item]; have {
				s.post(s.on(writer, func() { writer.results[item] = r }))
			}
		}
	case message.Batch != nil && m.tickets.Take(message.Batch.Ticket):
		m.enter(message.Batch.Epoch)
		if message.Batch.Epoch == m.epoch {
			m.batches = append(m.batches, message.Batch)
		}
	}
}

func (m *simMember) enter(epoch int64) {
	if epoch > m.epoch {
		m.epoch, m.batches = epoch, nil
	}
}

func (s *simulation) work(m *simMember, item *protocol.Item) {
	if _, have := m.results[item.Number]; have || m.working[item.Number] {
		s.request(m, false, s.reports(m, item.Number)...)
		return
	}
	m.working[item.Number] = true
	for i := range int64(item.Records) {
		s.runs[item.Line+i]++
	}
	s.after(time.Duration(item.Records)*s.cost*m.slow, s.on(m, func() {
		delete(m.working, item.Number)
		m.results[item.Number] = [2]int64{item.Line, int64(item.Records)}
		s.request(m, false, s.reports(m, item.Number)...)
	}))
}

// write commits a writer's batches whose turn it is, as far as it knows.
func (s *simulation) write(m *simMember) {
	m.batches = slices.DeleteFunc(m.batches, func(b *protocol.Batch) bool {
		if b.Number != m.turn.Batch+1 {
			return b.Number <= m.turn.Batch
		}
		var rows []int64
		for item := b.First; item <= b.Last; item++ {
			r, have := m.results[item]
			if !have && !slices.Contains(b.Empty, item) {
				return false
			}
			for i := range r[1] {
				rows = append(rows, r[0]+i)
			}
		}
		if s.ledger.Batch == b.Number-1 {
			s.table, s.ledger.Batch = append(s.table, rows...), b.Number
			if mark := b.Watermarks[0].Records; mark != int64(len(s.table)) {
				s.t.Fatalf("batch %d has watermark %d with %d rows in the table", b.Number, mark, len(s.table))
			}
		}
		m.turn = s.ledger
		return true
	})
	s.request(m, false)
}

func (s *simulation) tick() {
	s.window.Tick(step)
	s.flush()
	position, _, epoch := s.window.Progress()
	for _, m := range s.members {
		if m.dead || m.thaw > s.now {
			continue
		}
		switch chance := s.rand.Float64(); {
		case chance < s.weather.die:
			m.dead = true
			s.join(m.writer, m.slots)
			continue
		case chance < s.weather.die+s.weather.freeze:
			m.thaw = s.now + time.Duration(s.rand.IntN(15_000))*time.Millisecond
			continue
		}
		if m.writer {
			s.post(s.on(m, func() {
				m.enter(epoch)
				m.turn.Batch = max(m.turn.Batch, position.Batch)
			}))
			s.write(m)
		}
		if s.now%protocol.Heartbeat == 0 {
			s.request(m, true)
		}
	}
}

// run simulates until the window is drained, and returns how long that took.
func (s *simulation) run() time.Duration {
	if s.runUntil(time.Hour); !s.window.Drained() {
		s.t.Fatalf("stuck with %d of %d records in the table", len(s.table), s.records)
	}
	return s.now
}

func (s *simulation) runUntil(end time.Duration) {
	for ; !s.window.Drained() && s.now < end; s.now += time.Millisecond {
		if s.now%step == 0 {
			s.tick()
		}
		for len(s.events[s.now]) > 0 {
			due := s.events[s.now]
			delete(s.events, s.now)
			for _, event := range due {
				event()
			}
		}
	}
}

func (s *simulation) checkTable(records int64) {
	s.t.Helper()
	if int64(len(s.table)) != records {
		s.t.Fatalf("the table has %d rows, want %d", len(s.table), records)
	}
	for i, row := range s.table {
		if row != int64(i)+1 {
			s.t.Fatalf("row %d is record %d", i+1, row)
		}
	}
}

func (s *simulation) mostRuns() int { return slices.Max(slices.Collect(maps.Values(s.runs))) }
