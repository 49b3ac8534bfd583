package function_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

var weights = job.Target{ByLine: true}

func TestWeights(t *testing.T) {
	records := table("text", "", "abc", "bad")
	records[2].Reject = "too long"
	// The published XXH64 values are 0xef46db3751d8e999 and 0x44bc2cf5ad770999.
	want := []string{"file=in.txt line=1 weight=-1205034819632174695", "file=in.txt line=2 weight=4952883123889572249",
		"reject: too long"}
	expect(t, start(t, job.Function{}, weights), records, 2, want...)
	expect(t, start(t, job.Function{Set: sets("weight=weight(text)")}, weights), records, 2, want...)
	expect(t, start(t, job.Function{Set: sets("Weight=len(text)"), Where: `text != ""`}, weights), records, 2,
		"filtered", "file=in.txt line=2 weight=3", "reject: too long")
}

func TestExpressions(t *testing.T) {
	records := table("Cost;sku;a;b;First Name;last;day;later;none;bad;Order No.;doc;big;flag",
		`10.05;00123;9;10;Zoë;Ng;31.12.2026;2 Jan 2027;;12,5O;7;{"n":[1,2.50,"x"]};12345678901234567.89;Yes`)
	for source, want := range map[string]string{
		`round(cost*1.2, 2)`: "12.06", `0.1 + 0.2 == 0.3`: "true", `round(1.005, 2)`: "1.01", `round(-2.5)`: "-3",
		`big + 0.01`: "12345678901234567.90", `0.12345678901234567890123 * 1`: "0.12345678901234567890123",
		`"é" == "" ? 1.5 : 2.25`: "2.25", `1e3 + .5`: "1000.5", `round(1250, -2)`: "1300", `1 / 8`: "0.125",
		`2 / 3`: "0.66666666666666666667", `-7 % 3`: "-1", `2 ** 70`: "1180591620717411303424", `2 ^ -2`: "0.25",
		`[floor(-1.5), ceil(1.2), int(-1.9), abs(-2.5), min(a, b, none), max(a, b)]`: `[-2,2,-1,2.5,"9","10"]`,

		`sku`: "00123", `sku == "00123"`: "true", `sku == "123"`: "false", `sku == 123`: "true",
		`sku in ["1", "00123"]`: "true",
		`a + b`:                 "19", `a < b`: "true", `string(a) + b`: "910", `first_name + last`: "ZoëNg",
		`FirstName + " " + last`:                    "Zoë Ng",
		`order_no + field("Order No.") + $env["a"]`: "23", `_file + ":" + _line`: "in.txt:1", `price * 2`: "20.10",
		`a in 1..10`: "true", `flag and not none`: "true", `flag == true`: "true", `let x = a * 2; x + x`: "36",

		`day >= "2026-01-01"`: "true", `day == "2026-12-31"`: "true", `day < later`: "true", `date(day)`: "2026-12-31",
		`day + duration("36h")`: "2027-01-01 12:00:00", `(later - day).Hours()`: "48", `day.Year()`: "2026",
		`date("20260304", "20060102").AddDate(0, 1, 0).Format("Jan 2")`: "Apr 4", `now() > "2020-01-01"`: "true",

		`none * 2`: "NULL", `none + a`: "NULL", `none > 0 or none <= 0`: "false", `none ?? 5`: "5",
		`none == nil`: "true",
		`none == 0`:   "false", `round(none, 2)`: "NULL", `last + none`: "Ng", `upper(nil)`: "NULL", `" " ?? 5`: "5",
		`day + duration(none)`: "NULL", `last < first_name`: "true",

		`upper(first_name)[1:]`: "OË", `len(first_name)`: "3", `last matches "^N"`: "true",
		`trim(" x ") | repeat(2)`:                  "xx",
		`split("1,2,3", ",") | map(# * 2) | sum()`: "12", `join(filter(1..5, # % 2 == 1), "-")`: "1-3-5",
		`doc.n[1] * 2`: "5.00", `doc.gone.deeper`: "NULL", `"n" in doc`: "true",
		`{x: a + 1, y: last}`:        `{"x":10,"y":"Ng"}`,
		`fromBase64(toBase64(last))`: "Ng", `replace("1.234,5", ".", "") | replace(",", ".") | float()`: "1234.5",

		`date("10 EST", "15 MST")`: "reject: offset is " +
			"unknown", `date("10 -0500", "15 -0700").Hour()`: "15", `date("10 +0000", "15 -0700").Hour()`: "10",
		`bad * 2`: `reject: --set 'x=bad * 2': "12,5O" is not a number`, `bad + a`: "reject: string(a) + b",
		`bad > 0`: "reject: not a number", `a / 0`: "reject: division by zero", `last > "2026-01-01"`: "reject: Ng",
		`repeat(repeat("x", 100000), 100000)`: "reject: too much work", `9 ** 9 ** 9`: "reject: not a finite number",
		`sum(1..9000, sum(1..9000))`: "reject: too much work",
	} {
		t.Run(source, func(t *testing.T) {
			f := start(t, job.Function{Set: sets("x=" + source)}, job.Target{Map: sets("price=cost")})
			answers, err := apply(t, f, records, 1)
			if err != nil {
				t.Fatal(err)
			}
			if part, reject := strings.CutPrefix(want, "reject: "); reject {
				if !strings.HasPrefix(answers[0], "reject: ") || !strings.Contains(answers[0], part) {
					t.Errorf("got %s, want %s", answers[0], want)
				}
			} else if _, got, _ := strings.Cut(answers[0], " x="); got != want {
				t.Errorf("got %s, want %s", answers[0], want)
			}
		})
	}
}

func TestWhereGuardsSetAndMayUseIt(t *testing.T) {
	spec := job.Function{Where: "qty != 0 and unit > 1", Set: sets("unit=total/qty", "total=unit*10")}
	expect(t, start(t, spec, job.Target{}), table("total;qty", "6;0", "6;6", "6;2"), 3,
		"filtered", "filtered", "total=6 qty=2 unit=3 total=30")
}

func TestSpellings(t *testing.T) {
	records := table("cost", "1,234")
	f := start(t, job.Function{Set: sets("twice=cost*2", "same=trim(cost)")}, job.Target{})
	_, err := apply(t, f, records, 1)
	if _, ok := errors.AsType[*column.UnsettledError](err); !ok || !strings.HasPrefix(err.Error(), "in.txt:1: ") {
		t.Fatalf("error %v, want an unsettled value with its line", err)
	}
	records[0].Header = &record.Header{Fields: []record.Field{{Name: "cost", Spelling: record.Spelling{Decimal: ","}}}}
	err = f.Apply(t.Context(), "in.txt", records, func(_ *record.Record, a function.Answer) error {
		if got, same := show(a), a.Rows[0].Header.Fields[2]; got != "cost=1,234 twice=2.468 same=1,234" ||
			same.Spelling.Decimal != "," || !same.Computed {
			t.Errorf("got %s with %+v", got, same)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFieldsThatComeLater(t *testing.T) {
	records := table("a", "1", "2;5")
	f := start(t, job.Function{Set: sets("x=b ?? 0")}, job.Target{})
	expect(t, f, records[:1], 1, "a=1 x=0")
	records[1].Header.Fields = append(records[1].Header.Fields, record.Field{Name: "b"})
	expect(t, f, records[1:], 1, "a=2 x=5 b=5")
}

func TestCheck(t *testing.T) {
	in := table("stock;Unit Price;unit_price", "1;2;3")[0].Header
	for where, want := range map[string]string{
		"stok > 0": "there is no field stok", "stock = 1": "the operators are ==", "UnitPrice > " +
			"1": `could be "Unit Price" or "unit_price"`,
		`exec("ls")`: "exec() is not one of", "round()": "wrong number of arguments", `stock matches "("`: "missing " +
			"closing",
		`stock.Format("YYYY-MM-DD") == ""`: "is no layout",
	} {
		_, err := function.Check(job.Function{Where: where}, job.Target{}, in, false)
		expectError(t, err, want)
		if _, ok := errors.AsType[*job.UsageError](err); !ok {
			t.Errorf("%v is not a usage error", err)
		}
	}
	_, err := function.Check(job.Function{Where: "stok > 0"}, job.Target{}, in, true)
	expectError(t, err, `write field("stok")`)
	out, err := function.Check(job.Function{Set: sets(`x=field("later")`)}, job.Target{}, in, true)
	if err != nil || len(out.Fields) != 4 || out.Fields[3].Name != "x" {
		t.Fatalf("header %v, error %v", out, err)
	}
}

func discard(*record.Record, function.Answer) error { return nil }

var pureCases = map[string]struct {
	spec   job.Function
	target job.Target
}{
	"identity": {},
	"weight":   {target: weights},
	"set":      {spec: job.Function{Set: sets("price=round(cost*1.2,2)"), Where: "stock > 0"}},
	"text": {spec: job.Function{Set: sets("label=brand+note"),
		Where: `brand in ["Acme", "Zenith"] and brand != note`}},
}

func feed(n int) []record.Record {
	return table("sku;name;cost;stock;day;brand;ean;note",
		each(n, "SKU-%[1]d;Blue pipe %[1]d;%[1]d.95;4;2026-01-02;Acme;4006381333931;none")...)
}

func TestPureFunctionsDoNotAllocate(t *testing.T) {
	records := feed(100)
	for name, c := range pureCases {
		f := start(t, c.spec, c.target)
		if n := testing.AllocsPerRun(3, func() { _ = f.Apply(t.Context(), "in.txt", records, discard) }); n > 0 {
			t.Errorf("%s allocates %v times for 100 records", name, n)
		}
	}
}

func benchmark(b *testing.B, f *worker) {
	b.Helper()
	records := feed(5000)
	b.ReportAllocs()
	for b.Loop() {
		if err := f.Apply(b.Context(), "in.txt", records, discard); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/record")
}

func BenchmarkPure(b *testing.B) {
	for name, c := range pureCases {
		b.Run(name, func(b *testing.B) { benchmark(b, start(b, c.spec, c.target)) })
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{`round(a*1.2,2)`, `b[1:] + "x"`, `sum(split(b, ""), len(#))`,
		`{k: [a, nil]}.k[0] ** 2`, `date(a) - duration("1h")`} {
		f.Add(seed, "12.5;text")
	}
	f.Fuzz(func(t *testing.T, source, row string) {
		spec, records := job.Function{Set: sets("x=" + source)}, table("a;b", row)
		records[0].Values = records[0].Values[:min(2, len(records[0].Values))]
		if _, err := function.Check(spec, job.Target{}, records[0].Header, false); err != nil {
			return
		}
		answers, err := apply(t, start(t, spec, job.Target{}), records, 1)
		if _, unsettled := errors.AsType[*column.UnsettledError](err); !unsettled && len(answers) != 1 {
			t.Fatalf("answers %q, error %v", answers, err)
		}
	})
}
