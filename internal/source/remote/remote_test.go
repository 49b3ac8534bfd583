package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
)

// memoryOrigin serves the test file, for tests whose clock is not real.
type memoryOrigin struct{ fetches int }

func (o *memoryOrigin) fetch(context.Context, int64) (stream, error) {
	o.fetches++
	return stream{Reader: bytes.NewReader(file), Info: Info{Size: int64(len(file))}}, nil
}

func TestSlowReaderIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &memoryOrigin{}
		d := &download{origin: server, retrier: retrier{limits: defaultTimeouts}, seen: xxhash.New()}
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

func isDotted(name string) bool { return strings.HasPrefix(name, ".") }

// open downloads the one file that a URL names.
func open(ctx context.Context, address string, options job.Remote, limits timeouts) (io.ReadCloser, int64, error) {
	files, err := find(ctx, address, options, isDotted, limits)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", Name(address), err)
	}
	body, info, err := files[0].Open(ctx)
	return body, info.Size, err
}
