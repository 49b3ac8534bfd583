package call

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/towline/towline/internal/job"
)

func TestAWaitingItemLetsGoOfTheInputsThatItReuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := &memoryLedger{}
		p := NewPool(t.Context(), Options{Spec: job.Function{Remember: true}, Copies: 1, Ledger: ledger})
		defer p.Close()
		p.Heed(false, true, 0)
		buffer := make([]byte, 0, 1<<20)
		held := weak.Make(&buffer[:1][0])
		var inputs []Input
		for line := range int64(100) {
			start := len(buffer)
			buffer = fmt.Appendf(buffer, `{"n":%d,"_file":"f","_line":%[1]d}`, line)
			inputs = append(inputs, Input{Line: line, JSON: buffer[start:]})
			if line != 50 {
				ledger.calls.Store(p.key(inputs[line], true), good.JSON)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		it := p.NewItem(false)
		handed := make(chan []Input, 1)
		handed <- inputs
		go func() { _ = it.Run(ctx, <-handed) }()
		synctest.Wait()
		runtime.GC()
		if it.Reused != 99 || held.Value() != nil {
			t.Errorf("%d reused; their inputs are held: %t", it.Reused, held.Value() != nil)
		}
	})
}
