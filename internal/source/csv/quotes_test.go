package csv_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestStrayQuotesNeverJoinRecords(t *testing.T) {
	const pipes = "sku,name,qty\nS9,Cap,1\nS10,\"Big pipe,1\nS11,Nut,1\nS12,Bolt,1\nS13,Pin,1\nS14,Pipe 5\",1\n"
	stops := func(line, closes int) []string {
		return []string{fmt.Sprintf("a.csv:%d: a quote opens here and closes on line %d", line, closes),
			"--quote none", "--quote always"}
	}
	Check(t, "a.csv", []Example{
		{Name: "commas", Content: pipes, Fails: stops(3, 7)},
		{Name: "tabs", Content: strings.ReplaceAll(pipes, ",", "\t"), Fails: stops(3, 7)},
		{Name: "semicolons", Content: strings.ReplaceAll(pipes, ",", ";"), Fails: stops(3, 7)},
		{Name: "spaced", Content: strings.ReplaceAll(pipes, ",", ", "), Fails: stops(3, 7)},
		{Name: "lone CR", Content: strings.ReplaceAll(pipes, "\n", "\r"), Fails: stops(3, 7)},
		{Name: "around a heading", Content: strings.ReplaceAll(pipes, "S12,Bolt,1", "\nBolts"), Fails: stops(3, 8)},
		{Name: "ditto marks", Content: "sku,name,qty\nA,Nut,1\nB,\",2\nC,\",3\n", Fails: stops(3, 4)},
		{Name: "in the last field", Content: "sku,name\nA,\"Nut\nB,5\"\n", Fails: stops(2, 3)},
		{Name: "in one column", Content: "sku\n\"A\nB\nC\"\n", Fails: stops(2, 4)},
		{Name: "in the header", Content: "sku,\"name,kind\nA,5\",nut\nB,x,bolt\n", Fails: stops(1, 2)},
		{Name: "far down", Content: pipes[:22] + strings.Repeat("S9,Cap,1\n", 50_000) + pipes[22:],
			Fails: stops(50_003, 50_007)},
		{Name: "no quoting", Content: "sku,name\nA,\"Nut\nB,5\"\n\"\",\"\"\n", Reading: job.Reading{Quote: "none"},
			Want: []string{
				`2: sku=A name="Nut`, `3: sku=B name=5"`, `4: sku="" name=""`,
			}},
		{Name: "trusted quotes", Content: "sku,name\nA,\"Nut\nB,5\"\n", Reading: job.Reading{Quote: "always"},
			Want: []string{
				"2: sku=A name=Nut\nB,5",
			}},
		{Name: "never closed", Content: "a,b\nx,\"1\n", Fails: []string{"a.csv:2: ", "never closed", "--quote none"}},
	})
}

func TestValuesOfSeveralLinesLand(t *testing.T) {
	for _, value := range []string{
		"two\nlines", "ends\n", "\nstarts", "Hello, you\n\nWell, then\nBye, now", "1 Main St,\nFlat 2,\nTown, IL 62701",
		"{\n  \"a\": 1,\n  \"b\": [1, 2],\n  \"c\": 3\n}", "He said \"hi\"\r\nand left", "It\ncosts 1,000\nnow",
		"Keep the notices\nabove; or,",
	} {
		for _, names := range [][]string{{"a", "v"}, {"a", "v", "b"}, {"a", "b", "v"}, {"v", "a", "b", "c"}} {
			cells, want := make([]string, len(names)), "2:"
			for i, name := range names {
				cells[i], want = "1", want+" "+name+"="+map[bool]string{true: value, false: "1"}[name == "v"]
				if name == "v" {
					cells[i] = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
				}
			}
			got := Load(t, "a.csv", strings.Join(names, ",")+"\n"+strings.Join(cells, ",")+"\n", job.Reading{})
			Must(t, got.Err)
			WantLines(t, got.Records, want)
		}
	}
}

func TestBackslashEscapes(t *testing.T) {
	const export = "a\tb\nC:\\\\dir\\\\\t\\N\nx\\\ty\tone\\\ntwo\\0\n\\\\N\t\\N\\t\n"
	const inches = "a,b\n\"Monitor 24\\\"\",\\N\n\"\\N\",\"x\\\\\"\n\"y\"\"\\\nz,\",1\n"
	escaped := job.Reading{Escape: "backslash"}
	Check(t, "a.csv", []Example{
		{Name: "INTO OUTFILE", Content: export, Reading: escaped, Want: []string{
			`2: a=C:\dir\ b=null`, "3: a=x\ty b=one\ntwo\x00", "5: a=\\N b=N\t",
		}},
		{Name: "enclosed", Content: inches, Reading: escaped, Want: []string{
			`2: a=Monitor 24" b=null`, `3: a=N b=x\`, "4: a=y\"\nz, b=1",
		}},
		{Name: "the error names the flag", Content: inches, Fails: []string{"a.csv:2: ", "--escape backslash"}},
		{Name: "and so does a reject", Content: "a,b\nx\\,y,1\nz,2\n", Want: []string{
			`2: rejected: the row has 3 fields instead of 2; a value that holds "," must be in quotes` +
				"; if a backslash escapes the character after it, add --escape backslash",
			"3: a=z b=2",
		}},
		{Name: "backslashes alone", Content: "a,b\n\"C:\\dir\\\",D:\\\n", Want: []string{`2: a=C:\dir\ b=D:\`}},
	})
	if hints := Load(t, "a.csv", "a,b\n1,\\N\n", job.Reading{}).Layout.Hints; !strings.Contains(fmt.Sprint(hints),
		"--escape") {
		t.Errorf("got the hints %q", hints)
	}
}

func TestAnyEscapedTextReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		reading := job.Reading{Escape: "backslash", Delimiter: ",", HeaderLine: 1}
		quote, escape := `"`, strings.NewReplacer(`\`, `\\`, "\n", "\\\n", "\r", `\r`, `"`, `\"`)
		if random.IntN(2) == 0 {
			reading.Quote = "none"
			quote, escape = "", strings.NewReplacer(`\`, `\\`, "\n", "\\\n", "\r", `\r`, ",", `\,`)
		}
		content, want := "id,a,b\n", []string(nil)
		for id := range 3 {
			shown := fmt.Sprintf("%d: id=%d", strings.Count(content, "\n")+1, id)
			content += fmt.Sprint(id)
			for _, name := range []string{"a", "b"} {
				value := make([]byte, random.IntN(5))
				for i := range value {
					value[i] = "\\\\\",\n\rN "[random.IntN(8)]
				}
				content += "," + quote + escape.Replace(string(value)) + quote
				shown += " " + name + "=" + string(value)
			}
			content, want = content+"\n", append(want, shown)
		}
		got := ReadStream(t, "a.csv", content, reading)
		Must(t, got.Err)
		WantLines(t, got.Records, want...)
	}
}
