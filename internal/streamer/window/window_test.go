package window

import (
	"fmt"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

var small = Config{Bytes: 20_000, BatchSizes: BatchSizes{BatchSize{500, 1 << 20}, BatchSize{1000, 2 << 20}}}

func pure(c Config) Config {
	c.Pure = true
	return c
}

func TestEveryRecordLandsOnceAndInOrderInAnyWeather(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			config := small
			config.Pure = seed%2 == 0
			s := newSimulation(t, seed, config, weather{
				drop: float64(seed%5) / 12, double: float64(seed%3) / 6,
				delay: time.Duration(seed%7) * 60 * time.Millisecond,
				die:   float64(seed%4) / 2000, freeze: float64(seed%6) / 3000,
			})
			s.records, s.cost = 4000, time.Duration(1+seed%9)*300*time.Microsecond
			for i := range 2 + int(seed%5) {
				s.join(i%2 == 1, 1+s.rand.IntN(3))
			}
			s.run()
			s.checkTable(s.records)
			if s.window.bytes != 0 {
				t.Fatalf("the empty window counts %d bytes", s.window.bytes)
			}
			// The window stops reading when it is full; only the results of items under way add to it.
			if s.peak > 2*config.Bytes {
				t.Fatalf("the window held %d bytes", s.peak)
			}
		})
	}
}

func TestAProgramSeesEachRecordOnceWhileItsWorkersLive(t *testing.T) {
	for seed := range uint64(30) {
		s := newSimulation(t, seed, small, weather{drop: 0.15, double: 0.3, delay: 100 * time.Millisecond})
		s.records, s.cost = 1000, 2*time.Millisecond
		s.join(false, 3)
		s.join(false, 1).slow = 200
		s.join(true, 2)
		s.run()
		s.checkTable(s.records)
		if runs := s.mostRuns(); runs != 1 {
			t.Fatalf("seed %d: a record was run %d times", seed, runs)
		}
	}
}

func TestNoItemLeavesWithoutARequest(t *testing.T) {
	w := New(pure(small))
	w.HasTable(true)
	from := &Source{Name: "a", Layout: &source.Layout{}}
	for line := range int64(5) {
		w.Add(from, source.Cut{Data: []byte("x\n"), Line: line + 1, Records: 1}, 0)
	}
	itemsAfter := func(seq, asked int64) (items int) {
		w.HearWorker(&protocol.WorkerRequest{Request: protocol.Request{Member: "a", Seq: seq, Asked: asked, Clock: 1}})
		w.Tick(time.Second)
		for _, out := range w.Outbox() {
			if out.Message.Item != nil {
				items++
			}
		}
		return items
	}
	for _, c := range []struct {
		what       string
		seq, asked int64
		want       int
	}{
		{"a heartbeat", 1, 0, 0},
		{"two tickets", 2, 2, 2},
		{"the same request again", 2, 2, 0},
		{"a late request", 1, 1, 0},
		{"one more ticket", 3, 3, 1},
	} {
		if got := itemsAfter(c.seq, c.asked); got != c.want {
			t.Errorf("%s got %d items, want %d", c.what, got, c.want)
		}
	}
}

// timed simulates a job of 30 s on 16 workers in calm weather, with a change to the first worker.
func timed(t *testing.T, config Config, change func(*simulation, *simMember)) time.Duration {
	config.Bytes, config.Near.Rows = 32<<20, BatchRows
	s := newSimulation(t, 1, config, weather{})
	s.records, s.cost = 48_000, 10*time.Millisecond
	for range 16 {
		s.join(false, 1)
	}
	s.join(true, 2)
	change(s, s.members[0])
	took := s.run()
	s.checkTable(s.records)
	return took
}

func TestAStragglerCostsLittle(t *testing.T) {
	calm := timed(t, pure(small), func(*simulation, *simMember) {})
	for name, change := range map[string]func(*simulation, *simMember){
		"slow":   func(_ *simulation, m *simMember) { m.slow = 50 },
		"frozen": func(s *simulation, m *simMember) { s.after(10*time.Second, func() { m.thaw = time.Hour }) },
	} {
		if took := timed(t, pure(small), change); took > calm*11/10 {
			t.Errorf("with a %s worker the job took %s of simulated time, against %s", name, took, calm)
		}
	}
}

func TestALaggingWorkerGetsNothingWhileOthersArePrompt(t *testing.T) {
	s := newSimulation(t, 1, pure(small), weather{})
	s.records, s.cost = 50_000, time.Microsecond
	slow := s.join(false, 1)
	slow.slow = 2500
	for range 8 {
		s.join(false, 1)
	}
	s.join(true, 1)
	s.run()
	s.checkTable(s.records)
	if items := len(s.answers[slow.id]); items != 1 {
		t.Fatalf("the slow worker got %d items", items)
	}
}

func TestRateCapsRecordsASecond(t *testing.T) {
	config := small
	config.Rate = 800
	if took := timed(t, config, func(*simulation, *simMember) {}); took < 59500*time.Millisecond ||
		took > 62*time.Second {
		t.Errorf("48,000 records at 800 a second took %s of simulated time", took)
	}
}

func TestItemsSizeThemselvesToTheFunction(t *testing.T) {
	for cost, want := range map[time.Duration]int{time.Microsecond: maxItemRecords, time.Millisecond: 50,
		3 * time.Second: 1} {
		s := newSizer(Config{})
		for range 20 {
			records := s.limit(0, 1).Records
			s.observe(records, protocol.Done{Cost: time.Duration(records) * cost})
		}
		if got := s.limit(0, 1).Records; got < want-1 || got > want {
			t.Errorf("at %s a record, items have %d records, want %d", cost, got, want)
		}
	}
}

func TestHaltLandsWhatWasBegunAndNoMore(t *testing.T) {
	s := newSimulation(t, 1, small, weather{})
	s.records, s.cost = 100_000, 20*time.Millisecond
	s.join(false, 4)
	s.join(true, 2)
	s.after(3*time.Second, s.window.Halt)
	s.run()
	if len(s.runs) == 0 || len(s.runs) > 1000 {
		t.Fatalf("%d records were run", len(s.runs))
	}
	s.checkTable(int64(len(s.runs)))
}

func TestTheBottleneckIsNamed(t *testing.T) {
	for want, stage := range map[job.Bottleneck]func(*simulation){
		job.NoWriter:  func(s *simulation) { s.join(false, 1) },
		job.NoWorkers: func(s *simulation) { s.join(true, 1) },
		job.OnWorkers: func(s *simulation) { s.join(false, 1); s.join(true, 1) },
		job.OnTarget:  func(s *simulation) { s.cost = time.Microsecond; s.join(false, 1); s.join(true, 1) },
		job.OnRate:    func(s *simulation) { s.window.config.Rate = 5; s.join(false, 1); s.join(true, 1) },
		job.SlowItem: func(s *simulation) {
			s.window.config.Bytes = 1 << 30 // so that the other worker goes on
			s.join(false, 1).slow = 5000
			s.join(false, 1)
			s.join(true, 1)
		},
	} {
		s := newSimulation(t, 1, small, weather{delay: 5 * time.Millisecond})
		s.records, s.cost = 1_000_000, 10*time.Millisecond
		stage(s)
		readings := map[job.Bottleneck]int{}
		for i := range 100 {
			s.after(5*time.Second+time.Duration(i)*13*time.Millisecond, func() {
				cause, _ := s.window.Bottleneck()
				readings[cause]++
			})
		}
		s.runUntil(7 * time.Second)
		if readings[want] <= 50 {
			t.Errorf("want mostly %q, got %v", want, readings)
		}
	}
}

func TestManyWorkersInOneProcessGetSmallerItems(t *testing.T) {
	held := func(processes, slots int) (records, bytes int) {
		w := New(pure(small))
		for i := range processes {
			w.HearWorker(&protocol.WorkerRequest{Request: protocol.Request{Member: fmt.Sprint(i), Seq: 1,
				Slots: slots}})
		}
		limit, _ := w.Wants()
		return slots * limit.Records, slots * limit.Bytes
	}
	records, bytes := held(100, fullItems)
	if records != fullItems*maxItemRecords || bytes != fullItems*maxItemBytes {
		t.Errorf("small processes each hold %d records and %d bytes", records, bytes)
	}
	if r, b := held(1, 1000); r > records || b > bytes {
		t.Errorf("a large process holds %d records and %d bytes", r, b)
	}
}

func TestAFarDatabaseGetsLargerBatches(t *testing.T) {
	for far, want := range map[bool]int64{false: 5, true: 10} {
		w := New(pure(small))
		w.HasTable(true)
		from, report := &Source{Name: "a", Layout: &source.Layout{}}, &protocol.WorkerRequest{}
		for item := range int64(20) {
			w.Add(from, source.Cut{Data: []byte("x"), Line: 100*item + 1, Records: 100}, 0)
			report.Done = append(report.Done, protocol.Done{Item: item + 1, Rows: 100})
		}
		w.HearWorker(&protocol.WorkerRequest{Request: protocol.Request{Member: "a", Seq: 1, Asked: 20}})
		report.Request = protocol.Request{Member: "a", Seq: 2, Asked: 20}
		w.HearWorker(report)
		w.HearWriter(&protocol.WriterRequest{Request: protocol.Request{Member: "b", Seq: 1, Asked: 1}, Far: far})
		if got := w.batches[0].message.Last; got != want {
			t.Errorf("far is %t, and the first batch has %d items, want %d", far, got, want)
		}
	}
}
