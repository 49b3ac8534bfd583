package source

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestStrayQuotesNeverJoinRecords(t *testing.T) {
	const pipes = "sku,name,qty\nS9,Cap,1\nS10,\"Big pipe,1\nS11,Nut,1\nS12,Bolt,1\nS13,Pin,1\nS14,Pipe 5\",1\n"
	stops := func(line, closes int) []string {
		return []string{fmt.Sprintf("a.csv:%d: a quote opens here and closes on line %d", line, closes),
			"--quote none", "--quote always"}
	}
	check(t, "a.csv", []example{
		{name: "commas", content: pipes, fails: stops(3, 7)},
		{name: "tabs", content: strings.ReplaceAll(pipes, ",", "\t"), fails: stops(3, 7)},
		{name: "semicolons", content: strings.ReplaceAll(pipes, ",", ";"), fails: stops(3, 7)},
		{name: "spaced", content: strings.ReplaceAll(pipes, ",", ", "), fails: stops(3, 7)},
		{name: "lone CR", content: strings.ReplaceAll(pipes, "\n", "\r"), fails: stops(3, 7)},
		{name: "around a heading", content: strings.ReplaceAll(pipes, "S12,Bolt,1", "\nBolts"), fails: stops(3, 8)},
		{name: "ditto marks", content: "sku,name,qty\nA,Nut,1\nB,\",2\nC,\",3\n", fails: stops(3, 4)},
		{name: "in the last field", content: "sku,name\nA,\"Nut\nB,5\"\n", fails: stops(2, 3)},
		{name: "in one column", content: "sku\n\"A\nB\nC\"\n", fails: stops(2, 4)},
		{name: "in the header", content: "sku,\"name,kind\nA,5\",nut\nB,x,bolt\n", fails: stops(1, 2)},
		{name: "far down", content: pipes[:22] + strings.Repeat("S9,Cap,1\n", 50_000) + pipes[22:],
			fails: stops(50_003, 50_007)},
		{name: "no quoting", content: "sku,name\nA,\"Nut\nB,5\"\n\"\",\"\"\n", reading: job.Reading{Quote: quoteNone},
			want: []string{
				`2: sku=A name="Nut`, `3: sku=B name=5"`, `4: sku="" name=""`,
			}},
		{name: "trusted quotes", content: "sku,name\nA,\"Nut\nB,5\"\n", reading: job.Reading{Quote: quoteAlways},
			want: []string{
				"2: sku=A name=Nut\nB,5",
			}},
		{name: "never closed", content: "a,b\nx,\"1\n", fails: []string{"a.csv:2: ", "never closed", "--quote none"}},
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
			got := load(t, "a.csv", strings.Join(names, ",")+"\n"+strings.Join(cells, ",")+"\n", job.Reading{})
			must(t, got.err)
			wantLines(t, got.records, want)
		}
	}
}

func TestBackslashEscapes(t *testing.T) {
	const export = "a\tb\nC:\\\\dir\\\\\t\\N\nx\\\ty\tone\\\ntwo\\0\n\\\\N\t\\N\\t\n"
	const inches = "a,b\n\"Monitor 24\\\"\",\\N\n\"\\N\",\"x\\\\\"\n\"y\"\"\\\nz,\",1\n"
	escaped := job.Reading{Escape: "backslash"}
	check(t, "a.csv", []example{
		{name: "INTO OUTFILE", content: export, reading: escaped, want: []string{
			`2: a=C:\dir\ b=null`, "3: a=x\ty b=one\ntwo\x00", "5: a=\\N b=N\t",
		}},
		{name: "enclosed", content: inches, reading: escaped, want: []string{
			`2: a=Monitor 24" b=null`, `3: a=N b=x\`, "4: a=y\"\nz, b=1",
		}},
		{name: "the error names the flag", content: inches, fails: []string{"a.csv:2: ", "--escape backslash"}},
		{name: "and so does a reject", content: "a,b\nx\\,y,1\nz,2\n", want: []string{
			`2: rejected: the row has 3 fields instead of 2; a value that holds "," must be in quotes` + backslashAdvice,
			"3: a=z b=2",
		}},
		{name: "backslashes alone", content: "a,b\n\"C:\\dir\\\",D:\\\n", want: []string{`2: a=C:\dir\ b=D:\`}},
	})
	if hints := load(t, "a.csv", "a,b\n1,\\N\n", job.Reading{}).layout.Hints; !strings.Contains(fmt.Sprint(hints),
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
			reading.Quote = quoteNone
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
		got := readStream(t, "a.csv", content, reading)
		must(t, got.err)
		wantLines(t, got.records, want...)
	}
}
