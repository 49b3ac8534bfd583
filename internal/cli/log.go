package cli

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/secret"
)

// proseFields end a line of the text log without a name or quotes, so that an error reads as part
// of the sentence, and a URL or a command can be pasted.
var proseFields = []string{"url", "detail", zerolog.ErrorFieldName, "command"}

// newLogger logs to w, which is standard error or what stands before it.
func newLogger(cmd *cobra.Command, w io.Writer) zerolog.Logger {
	level, _ := zerolog.ParseLevel(cmd.Flag("log-level").Value.String()) // the flag takes only levels
	if cmd.Flag("log-format").Value.String() == "text" {
		w = zerolog.ConsoleWriter{
			Out: w, TimeFormat: time.TimeOnly, FieldsExclude: proseFields, FormatExtra: writeProse,
			NoColor: !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("NO_COLOR") != "",
			FormatMessage: func(message any) string {
				text, _ := message.(string)
				return report.Printable(text)
			},
		}
	}
	return zerolog.New(zerolog.SyncWriter(secret.JSONWriter{Out: w})).Level(level).With().Timestamp().Logger()
}

func writeProse(event map[string]any, line *bytes.Buffer) error {
	joint := ": "
	for _, name := range proseFields {
		text, found := event[name].(string)
		if !found {
			continue
		}
		if name == "url" {
			joint = " "
		}
		line.WriteString(joint + report.Printable(text))
		joint = "; see: "
	}
	return nil
}
