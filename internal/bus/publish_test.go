package bus

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/towline/towline/internal/testkit"
)

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	t.Parallel()
	for limit, sizes := range map[int32][]int{
		minPart + partOverhead: {0, 256, 257, 100_000},
		1 << 20:                {0, 1, maxWhole, maxWhole + 1, 5 * maxPart, window, window + 1, 3*window + 17},
	} {
		_, address := usersNATS(t, &server.Options{MaxPayload: limit})
		sender, receiver := connect(t, Options{URL: address}), connect(t, Options{URL: address})
		exact, wild := listen(t, receiver, "a.b"), listen(t, receiver, "a.*")
		for _, size := range sizes {
			data := noise(size)
			must(t, sender.Publish("a.b", nil, data[:size/7], nil, data[size/7:size/2], data[size/2:]))
			if !bytes.Equal(next(t, exact), data) || !bytes.Equal(next(t, wild), data) {
				t.Errorf("max_payload %d: a message of %d bytes changed", limit, size)
			}
		}
	}
}

func TestAMessageFarPastWhatNATSBuffersArrives(t *testing.T) {
	t.Parallel()
	path := write(t, "")
	sender := inProcess(t, serve(t, ServerOptions{JoinFile: path}))
	messages := listen(t, connect(t, Options{JoinFile: path}), "big")
	piece := noise(1<<20 + 1)
	must(t, sender.Publish("big", slices.Repeat([][]byte{piece}, 512)...))
	if got := next(t, messages); len(got) != 512*len(piece) || bytes.Count(got, piece) != 512 {
		t.Errorf("the message changed; it has %d bytes", len(got))
	}
}

func TestLargeMessagesFromManyGoroutinesDoNotMix(t *testing.T) {
	t.Parallel()
	c := inProcess(t, serve(t, ServerOptions{}))
	messages := listen(t, c, "out")
	const senders = 6
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			if err := c.Publish("out", noise(window+i)); err != nil {
				t.Error(err)
			}
		})
	}
	sending.Wait()
	sizes := map[int]bool{}
	for range senders {
		got := next(t, messages)
		sizes[len(got)] = bytes.Equal(got, noise(len(got)))
	}
	for i := range senders {
		if !sizes[window+i] {
			t.Errorf("message %d is missing or changed", i)
		}
	}
}

func TestASlowSubscriberIsNotCutOffAndSmallMessagesPass(t *testing.T) {
	t.Parallel()
	s, address := usersNATS(t, &server.Options{MaxPending: 2 * window})
	proxy := testkit.NewProxy(t, "nats://"+address)
	sender := connect(t, Options{URL: address})
	large, small := listen(t, connect(t, Options{URL: proxy.URL}), "large"), listen(t,
		connect(t, Options{URL: address}), "small")
	received := func() int64 {
		v, err := s.Varz(nil)
		must(t, err)
		return v.InBytes
	}

	proxy.BlackHole()
	data := noise(16 * window)
	sent := make(chan error, 1)
	go func() { sent <- sender.Publish("large", data) }()
	testkit.Eventually(t, "a window of parts", func() bool { return received() >= window })
	reaches(t, sender, "small", small)
	if n := received(); n > window+maxPart {
		t.Errorf("%d bytes were sent to a subscriber that took none", n)
	}
	proxy.Heal()

	must(t, next(t, sent))
	if !bytes.Equal(next(t, large), data) || s.NumSlowConsumers() != 0 {
		t.Errorf("the message changed, or %d subscribers were cut off", s.NumSlowConsumers())
	}
}

func TestPublishGivesUpOnASubscriberThatNeverReads(t *testing.T) {
	t.Parallel()
	c := inProcess(t, serve(t, ServerOptions{}))
	stuck := make(chan struct{})
	defer close(stuck)
	_, err := c.Subscribe("stuck", func(string, []byte) { <-stuck })
	must(t, err)
	must(t, c.Publish("stuck"))
	sent := make(chan error, 2)
	for _, subject := range []string{"stuck", "nobody"} {
		go func() { sent <- c.Publish(subject, make([]byte, 2*window)) }()
	}
	must(t, next(t, sent))
	must(t, next(t, sent))
}

func TestWhatCanNeverBeSentIsAnError(t *testing.T) {
	t.Parallel()
	c := inProcess(t, serve(t, ServerOptions{}))
	wantError(t, c.Publish("a", slices.Repeat([][]byte{make([]byte, 1<<20)}, maxMessage>>20+1)...),
		"past the limit of 1024 MiB")
	wantError(t, c.Publish("two words"), "invalid subject")
	_, err := c.Subscribe("two words", nil)
	wantError(t, err, "invalid subject")
}

func TestAStoppedSubscriptionGetsNothing(t *testing.T) {
	t.Parallel()
	c := inProcess(t, serve(t, ServerOptions{}))
	stop, err := c.Subscribe("a", func(string, []byte) { t.Error("called after stop") })
	must(t, err)
	stop()
	reaches(t, c, "a", listen(t, c, "a"))
}

func BenchmarkPublish(b *testing.B) {
	for _, route := range []string{"process", "tcp"} {
		for _, size := range []int{200, 256 << 10, 1000 << 10, 8 << 20} {
			b.Run(fmt.Sprint(route, "/", size), func(b *testing.B) {
				path := write(b, "")
				s := serve(b, ServerOptions{JoinFile: path})
				sender, receiver := inProcess(b, s), inProcess(b, s)
				if route == "tcp" {
					sender, receiver = connect(b, Options{JoinFile: path}), connect(b, Options{JoinFile: path})
				}
				messages, data := listen(b, receiver, "a"), noise(size)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					must(b, sender.Publish("a", data[:100], data[100:]))
					<-messages
				}
			})
		}
	}
}
