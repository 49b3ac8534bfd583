package call

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/towline/towline/internal/job"
)

// These tests run on synctest's clock, so their minutes take no time, and their durations are exact.

// service is code in this process that stands for a remote one.
type service struct {
	answer func(s *service, line int64) (time.Duration, Answer) // under the lock

	mu      sync.Mutex
	began   time.Time
	random  *rand.Rand
	active  int
	most    int
	tries   map[int64]int
	batches []int
}

func (s *service) Close() error { return nil }

func (s *service) Call(_ context.Context, inputs []Input, answered func(int, Answer)) (time.Duration, error) {
	s.mu.Lock()
	s.batches = append(s.batches, len(inputs))
	s.mu.Unlock()
	for i, in := range inputs {
		s.mu.Lock()
		s.active++
		s.tries[in.Line]++
		s.most = max(s.most, s.active)
		took, a := s.answer(s, in.Line)
		s.mu.Unlock()
		time.Sleep(took)
		s.mu.Lock()
		s.active--
		s.mu.Unlock()
		answered(i, a)
	}
	return 0, nil
}

func (s *service) calls() (n int) {
	for _, tries := range s.tries {
		n += tries
	}
	return n
}

var good = Answer{JSON: []byte("1")}

// memoryLedger commits after a delay.
type memoryLedger struct {
	delay time.Duration
	calls sync.Map
}

func (l *memoryLedger) Apply(ops []job.CallOp) <-chan struct{} {
	done := make(chan struct{})
	time.AfterFunc(l.delay, func() {
		for _, op := range ops {
			l.calls.Store(op.Key, op.Answer)
		}
		close(done)
	})
	return done
}

func (l *memoryLedger) Find(_ context.Context, keys []job.CallKey) (answers [][]byte, _ error) {
	for _, key := range keys {
		answer, _ := l.calls.Load(key)
		text, _ := answer.([]byte)
		answers = append(answers, text)
	}
	return answers, nil
}

// trial is a job of one worker.
type trial struct {
	spec     job.Function
	records  int
	itemSize int
	ledger   Ledger
	answer   func(s *service, line int64) (time.Duration, Answer)
	beside   func(*Pool)

	*service
	rejects map[int64]string
	halted  int
	took    time.Duration
}

// run feeds the pool with items as it wants them.
func (tr *trial) run(t *testing.T) *trial {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	tr.service = &service{answer: tr.answer, began: time.Now(), random: random, tries: map[int64]int{}}
	tr.rejects = map[int64]string{}
	p := NewPool(t.Context(), Options{
		Spec: tr.spec, Copies: 1, Ledger: tr.ledger, New: func() Function { return tr.service },
		Share: func(_ context.Context, work func()) { work() },
	})
	defer p.Close()
	var items sync.WaitGroup
	stopped := make(chan struct{})
	if tr.beside != nil {
		items.Go(func() {
			tr.beside(p)
			close(stopped)
		})
	}
feeding:
	for line := 1; line <= tr.records; {
		for p.Occupied() > 0 {
			select {
			case <-p.Changed():
			case <-stopped:
				break feeding
			}
		}
		var inputs []Input
		for ; len(inputs) < max(tr.itemSize, 1) && line <= tr.records; line++ {
			inputs = append(inputs,
				Input{Line: int64(line), JSON: fmt.Appendf(nil, `{"n":%d,"_file":"f","_line":%[1]d}`, line)})
		}
		it := p.NewItem(true)
		items.Go(func() { tr.runItem(t, it, inputs) })
	}
	items.Wait()
	tr.took = time.Since(tr.began)
	return tr
}

func (tr *trial) runItem(t *testing.T, it *Item, inputs []Input) {
	var answers []Answer
	err := it.Run(t.Context(), inputs)
	if err == nil {
		answers = it.AppendAnswers(nil)
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if errors.Is(err, ErrHalted) {
		tr.halted++
	} else if err != nil {
		t.Error(err)
	}
	for i, a := range answers {
		if a.Failure != "" {
			tr.rejects[inputs[i].Line] = a.Failure
		}
	}
}

func TestInFlightIsReachedAndNeverPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var work time.Duration
		tr := (&trial{
			spec: job.Function{InFlight: 500}, records: 20_000, itemSize: 15,
			ledger: &memoryLedger{delay: 10 * time.Millisecond},
			answer: func(s *service, _ int64) (time.Duration, Answer) {
				took := 200*time.Millisecond + time.Duration(s.random.Int64N(int64(2800*time.Millisecond)))
				work += took
				return took, good
			},
		}).run(t)
		if ideal := work / 500; tr.most != 500 || tr.calls() != 20_000 || tr.took > ideal*105/100 {
			t.Errorf("%d calls, %d at once, in %s where %s is ideal", tr.calls(), tr.most, tr.took, ideal)
		}
	})
}

func TestACallIsInFlightUntilItIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := (&trial{
			spec: job.Function{InFlight: 10}, records: 30, ledger: &memoryLedger{delay: time.Minute},
			answer: func(*service, int64) (time.Duration, Answer) { return 0, good },
		}).run(t)
		if tr.took != 3*time.Minute {
			t.Errorf("three rounds took %s", tr.took)
		}
	})
}

func TestBatchesAreFullWhateverTheItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := (&trial{
			spec: job.Function{Batch: 64}, records: 200, itemSize: 3,
			answer: func(*service, int64) (time.Duration, Answer) { return time.Second, good },
		}).run(t)
		if got := fmt.Sprint(tr.batches); got != "[64 64 64 8]" {
			t.Error(got)
		}
	})
}

func TestAnOutageRejectsNothingAndCostsFewCalls(t *testing.T) {
	for _, c := range []struct{ inFlight, records, from int }{{500, 5000, 3}, {0, 100, 3}, {500, 10, 0}, {50, 160, 3}} {
		synctest.Test(t, func(t *testing.T) {
			from := time.Duration(c.from) * time.Second
			tr := (&trial{
				spec: job.Function{InFlight: c.inFlight, Retries: 2}, records: c.records,
				answer: func(s *service, _ int64) (time.Duration, Answer) {
					if at := time.Since(s.began); at >= from && at < from+2*time.Minute {
						return time.Millisecond, Answer{Retry: "down"}
					}
					return time.Second, good
				},
			}).run(t)
			healthy := time.Duration(c.records/max(c.inFlight, 1)) * time.Second
			if len(tr.rejects) > 0 || tr.calls() > c.records+2*c.inFlight+100 || tr.took > healthy+170*time.Second {
				t.Errorf("%+v: %d rejects and %d calls in %s", c, len(tr.rejects), tr.calls(), tr.took)
			}
		})
	}
}

func TestARateLimitSlowsThePoolAndRejectsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := (&trial{
			spec: job.Function{InFlight: 500, Retries: 3}, records: 5000,
			answer: func(s *service, _ int64) (time.Duration, Answer) {
				if s.active > 50 {
					return 0, Answer{Retry: "429"}
				}
				return time.Second, good
			},
		}).run(t)
		if len(tr.rejects) > 0 || tr.calls() > 7000 || tr.took > 170*time.Second {
			t.Errorf("%d rejects and %d calls in %s", len(tr.rejects), tr.calls(), tr.took)
		}
	})
}

func TestRetriesBoundARecordThatFailsWhileOthersSucceed(t *testing.T) {
	for name, c := range map[string]struct {
		inFlight int
		bad      func(line int64) bool
		count    int
	}{
		"one":        {0, func(line int64) bool { return line == 5 }, 1},
		"the last":   {0, func(line int64) bool { return line == 200 }, 1},
		"every 10th": {50, func(line int64) bool { return line%10 == 0 }, 20},
		"a long run": {0, func(line int64) bool { return line > 50 && line <= 90 }, 40},
	} {
		synctest.Test(t, func(t *testing.T) {
			ledger := &memoryLedger{}
			tr := &trial{
				spec: job.Function{InFlight: c.inFlight, Retries: 3, Remember: true}, records: 200, ledger: ledger,
				answer: func(_ *service, line int64) (time.Duration, Answer) {
					if c.bad(line) {
						return time.Millisecond, Answer{Retry: "500"}
					}
					return time.Millisecond, good
				},
			}
			// The second time, the bad ones are all that is called.
			for range 2 {
				if tr.run(t); len(tr.rejects) != c.count {
					t.Fatalf("%s: %d rejects", name, len(tr.rejects))
				}
			}
			for line, reason := range tr.rejects {
				if !c.bad(line) || tr.tries[line] < 4 || !strings.Contains(reason, "500") || len(tr.tries) != c.count {
					t.Errorf("%s: record %d, tried %d times: %s", name, line, tr.tries[line], reason)
				}
			}
		})
	}
}

func TestAfterIsHonouredAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var again, last time.Duration
		(&trial{
			spec: job.Function{Retries: 1}, records: 10,
			answer: func(s *service, line int64) (time.Duration, Answer) {
				switch {
				case line == 1 && s.tries[1] == 1:
					return 0, Answer{Retry: "later", After: time.Minute}
				case line == 1:
					again = time.Since(s.began)
				case line == 10:
					last = time.Since(s.began)
				}
				return time.Second, good
			},
		}).run(t)
		if again < time.Minute || again > 70*time.Second || last > 10*time.Second {
			t.Errorf("the retry came after %s, and the last record after %s", again, last)
		}
	})
}

func TestAHaltFinishesAndKeepsTheCallsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trial{
			spec: job.Function{InFlight: 20}, records: 100, itemSize: 50, ledger: &memoryLedger{delay: time.Second},
			answer: func(*service, int64) (time.Duration, Answer) { return 12 * time.Second, good },
			beside: func(p *Pool) {
				time.Sleep(time.Second)
				p.Heed(true, false, 0)
			},
		}
		if tr.run(t); tr.calls() != 20 || tr.halted != 1 || tr.took != 13*time.Second {
			t.Fatalf("%d calls in %s", tr.calls(), tr.took)
		}
		if tr.beside = nil; tr.run(t).calls() != 80 {
			t.Errorf("%d calls after the halt", tr.calls())
		}
	})
}

func TestOtherWorkersRetriesSlowThePool(t *testing.T) {
	th := newThrottle(100)
	if th.others = 0.75; th.allowed(time.Now()) != 25 || th.slowed(time.Now()) != 0 {
		t.Errorf("it allows %d", th.allowed(time.Now()))
	}
}
