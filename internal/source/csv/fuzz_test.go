package csv_test

import (
	"bytes"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/csv"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// FuzzHeader checks that no text in a table's cells hides its header or its separator, and that no
// record is lost, with a header or with --columns.
func FuzzHeader(f *testing.F) {
	f.Add("Tea, green", "a;b|c", uint8(0))
	f.Add("n/a", "1,5", uint8(5))
	f.Add("call", "\"x\"\ty", uint8(14))
	f.Fuzz(func(t *testing.T, first, second string, choice uint8) {
		if text := first + second; !utf8.ValidString(first) || !utf8.ValidString(second) ||
			strings.ContainsAny(text, "\r\x00") || strings.Contains(text, `="`) {
			return
		}
		rows := [][]string{{"Ax", second, first}, {"By", first, "2"}, {"Cz", second, "3"}}
		var content strings.Builder
		reading := job.Reading{Columns: "sku,name,qty"}
		if choice&4 == 0 {
			content.WriteString([]string{"", "Stock list\n\n"}[choice>>3&1])
			rows[0][2] = "1"
			rows, reading = append([][]string{{"sku", "name", "qty"}}, rows...), job.Reading{}
		}
		w := stdcsv.NewWriter(&content)
		w.Comma = rune(csv.Separators[choice&3][0])
		Must(t, w.WriteAll(rows))
		if reading.Columns != "" { // three rows of any text may well make a table with another separator
			reading.Delimiter = string(w.Comma)
		}
		got := ReadStream(t, "a.csv", content.String(), reading)
		namesRow := reading.Columns != "" && record.Fold(second) == "name" && record.Fold(first) == "qty"
		if got.Err != nil && strings.Contains(got.Err.Error(), "--columns") || namesRow {
			return
		}
		Must(t, got.Err)
		var want []string
		for i, row := range rows[len(rows)-3:] {
			want = append(want, fmt.Sprintf("sku=%s name=%s qty=%s", row[0], row[1], row[2]))
			if i < len(got.Records) {
				_, got.Records[i], _ = strings.Cut(got.Records[i], " ")
			}
		}
		WantLines(t, got.Records, want...)
	})
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("a,\"b\n\"\"\"\r\n\n,\n\"\",c"), uint8(0))
	f.Add([]byte("\"a\"b,5\" c\n \"x\" ,\"\n"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		splitter, parser := csv.TwoColumns()
		records, err := SplitAll(t, splitter, parser, data, int(piece)+1)

		library := stdcsv.NewReader(bytes.NewReader(data))
		library.FieldsPerRecord = -1
		var want []string
		for {
			fields, theirs := library.Read()
			if errors.Is(theirs, io.EOF) {
				break
			}
			// Towline reads more files than the library, drops every \r before a line end, and
			// takes ="007" for its digits.
			if theirs != nil || bytes.Contains(data, []byte("\r\r")) || bytes.Contains(data, []byte(`="`)) {
				return
			}
			line, _ := library.FieldPos(0)
			switch {
			case strings.Trim(strings.Join(fields, ""), " \t\x1a\u00a0,") == "" && strings.Join(fields, "") != "":
				return // quoted white space is a value here, and other white space is not
			case strings.Join(fields, "") == "":
			case len(fields) == 2:
				want = append(want, fmt.Sprintf("%d: a=%s b=%s", line, fields[0], fields[1]))
			default:
				want = append(want, fmt.Sprintf("%d: rejected", line))
			}
		}
		Must(t, err)
		var got []string
		for i := range records {
			shown := strings.ReplaceAll(Show(&records[i]), "\r\n", "\n") // as the library does
			if records[i].Reject != "" {
				shown = fmt.Sprintf("%d: rejected", records[i].Line)
			}
			got = append(got, shown)
		}
		WantLines(t, got, want...)
	})
}
