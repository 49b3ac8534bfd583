package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestTheTextLogEndsWithProseThatCanBePasted(t *testing.T) {
	var out strings.Builder
	log := newLogger(Streamer(), &out)
	log.Info().Str("url", "http://127.0.0.1:80/?a=b").Msg("serving")
	log.Warn().Err(errors.New("bad \"x\"\x1b")).Str("command", `streamer rejects 'a b'`).Int("n", 2).Msg("rejected")
	for _, want := range []string{
		"INF serving http://127.0.0.1:80/?a=b\n", `WRN rejected n=2: bad "x"`, "; see: streamer rejects 'a b'\n",
	} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}
