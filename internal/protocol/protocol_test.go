package protocol

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

const someID = "0123456789abcdef"

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"beat":{"version":1,"run":"` + someID + `"}}` + "\n"))
	f.Add([]byte(`{"results":[{"item":1,"rows":1,"bytes":3},{"item":2,"bytes":1}]}` + "\nabcd"))
	f.Add([]byte(`{"batch":{"first":1,"last":9,"watermarks":[{"state":{}}]}}`))
	f.Add([]byte(`{"item":{"layout":{"format":"lines"}}}` + "\nx\n"))
	f.Add([]byte(`{"worker":{"member":"` + someID + `","done":[{"survey":{"fields":[null]}}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		if err != nil {
			return
		}
		body := m.Body
		for _, r := range m.Results {
			body = body[r.Bytes:] // as a writer does, with no check of its own
		}
		head, err := json.Marshal(m)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Decode(append(append(head, '\n'), m.Body...)); err != nil {
			t.Fatalf("%s does not survive a round trip: %v", head, err)
		}
	})
}

func TestUnsoundMessagesCountAsLost(t *testing.T) {
	for _, text := range []string{
		``, `{`, `{"beat":{"version":1,"run":"a.b.>"}}`, `{"send":{"writer":"*"}}`, `{"worker":{"member":""}}`,
		`{"item":{}}`, `{"batch":{"first":1,"last":9000000000}}`, `{"results":[{"bytes":5}]}` + "\nabc",
	} {
		if _, err := Decode([]byte(text)); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestABeatOfAnotherVersionIsRefusedByName(t *testing.T) {
	m, err := Decode([]byte(`{"beat":{"position":"of another shape","version":99,"run":"` + someID + `"}}`))
	if err != nil {
		t.Fatal(err)
	}
	if reason := new(attendant).refuse(*m.Beat); !strings.Contains(reason, "version 99") {
		t.Fatalf("refused with %q", reason)
	}
}

func TestTicketsAskAheadOnlyForQuickWorkFarAway(t *testing.T) {
	for _, c := range []struct {
		trip, took time.Duration
		want       int64
	}{
		{200 * time.Microsecond, 50 * time.Millisecond, 4},
		{40 * time.Millisecond, 10 * time.Second, 4},
		{40 * time.Millisecond, 40 * time.Millisecond, 8},
		{40 * time.Millisecond, time.Millisecond, 32},
	} {
		var tickets Tickets
		tickets.Echoed(&Echo{}, c.trip)
		tickets.Worked(c.took)
		tickets.Ask(4, 0)
		if tickets.asked != c.want {
			t.Errorf("%s away with items of %s: asked for %d, want %d", c.trip, c.took, tickets.asked, c.want)
		}
	}
}

func TestATicketIsTakenOnce(t *testing.T) {
	var tickets Tickets
	tickets.Ask(2, 0)
	if !tickets.Take(2) || tickets.Take(2) || tickets.Take(3) || !tickets.OpenBefore(2) {
		t.Fatalf("%+v", tickets)
	}
}

func TestAFailureKeepsItsKind(t *testing.T) {
	if !job.IsUsage(FailureOf(job.Usagef("x")).Err()) {
		t.Error("a usage error came back as another")
	}
	if err := FailureOf(nil).Err(); err != nil {
		t.Error(err)
	}
}
