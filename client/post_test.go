package client

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// Whatever comes back, no more lines count as acknowledged than the answer says were accepted.
func FuzzAnswersAcknowledgeOnlyWhatWasAccepted(f *testing.F) {
	f.Add(422, `{"accepted":1,"refused":[{"line":2,"reason":"no key"},{"line":3,"retry":true}]}`, uint8(2))
	f.Add(422, `{"accepted":0,"refused":[{"line":1},{"line":1}]}`, uint8(1))
	f.Add(422, `{"accepted":0,"refused":[{"line":0}]}`, uint8(0))
	f.Add(200, `null`, uint8(0))
	f.Add(502, `<html>`, uint8(0))
	f.Fuzz(func(t *testing.T, status int, text string, more uint8) {
		lines := 1 + int(more)
		refused, err := readAnswer(status, []byte(text), lines)
		if err != nil {
			if _, final := errors.AsType[*RefusedError](err); final == errors.Is(err, ErrUnacknowledged) {
				t.Fatalf("%v does not say whether to send again", err)
			}
			return
		}
		var said struct{ Accepted int }
		if err := json.Unmarshal([]byte(text), &said); err != nil {
			t.Fatal(err)
		}
		acknowledged := 0
		for line := 1; line <= lines; line++ {
			if refused[line] == nil {
				acknowledged++
			}
		}
		if acknowledged != said.Accepted {
			t.Fatalf("%d of %d lines count as acknowledged", acknowledged, lines)
		}
	})
}

func TestATokenIsTakenAsItsFileHasIt(t *testing.T) {
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent <- r.Header.Get("Authorization")
		_, _ = w.Write([]byte(`{"accepted":1}`))
	}))
	defer server.Close()
	c, err := New(Options{URL: server.URL, Token: "s3cret\n", Timeout: time.Minute})
	if err == nil {
		_, err = c.Send(t.Context(), Update{"sku": "a"})
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := <-sent; got != "Bearer s3cret" {
		t.Fatalf("got %q", got)
	}
}
