package remote

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cespare/xxhash/v2"
)

// memoryOrigin serves the test file, for tests whose clock is not real.
type memoryOrigin struct{ fetches int }

func (o *memoryOrigin) fetch(context.Context, int64) (stream, error) {
	o.fetches++
	return stream{Reader: bytes.NewReader(file), size: int64(len(file))}, nil
}

func TestSlowReaderIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &memoryOrigin{}
		d := &download{origin: server, limits: usualPatience, seen: xxhash.New()}
		d.ctx, d.cancel = context.WithCancel(t.Context())
		defer d.Close()
		if err := d.connect(nil); err != nil {
			t.Fatal(err)
		}
		if _, err := io.CopyN(io.Discard, d, 10); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if d.attempt.Err() != nil || server.fetches != 1 {
			t.Fatal("the attempt was abandoned:", context.Cause(d.attempt))
		}
	})
}
