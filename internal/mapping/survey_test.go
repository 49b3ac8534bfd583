package mapping_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
)

// surveyed gives each row a survey of its own, and merges them as they would come from workers.
func surveyed(t *testing.T, rows []record.Record) *mapping.Survey {
	var all mapping.Survey
	for _, r := range rows {
		var one, arrived mapping.Survey
		one.Add(&r)
		data, err := json.Marshal(one)
		if err != nil || json.Unmarshal(data, &arrived) != nil {
			t.Fatal(err)
		}
		all.Merge(arrived)
	}
	return &all
}

func declare(t column.Type) string {
	switch {
	case t.Kind == column.Integer:
		return map[int]string{8: "tinyint", 64: "bigint"}[t.Bits]
	case t.Kind == column.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == column.Float:
		return "double"
	case t.Kind == column.Binary:
		return "blob"
	case t.Kind == column.Text && t.Chars == 0:
		return map[int64]string{1<<24 - 1: "medium", 1<<32 - 1: "long"}[t.Bytes] + "text"
	case t.Collation != "":
		return fmt.Sprintf("varchar(%d) collate %s", t.Chars, t.Collation)
	case t.Kind == column.Text:
		return fmt.Sprintf("varchar(%d)", t.Chars)
	case t.Scale > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Scale)
	}
	return string(t.Kind)
}

func describe(columns []column.Column, err error) string {
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, c := range columns {
		texts = append(texts, c.Name+" "+declare(c.Type)+map[bool]string{false: "!"}[c.Nullable])
	}
	return strings.Join(texts, ", ")
}

func TestCreatedTypes(t *testing.T) {
	const text = "varchar(255)"
	for _, c := range []struct{ values, whole, partial string }{
		{"1;-20;;NULL", "bigint", "longtext"},
		{"#1;#9007199254740993;#-9223372036854775808", "bigint", "bigint"},
		{"#18446744073709551615", "decimal(24,0)", "decimal(65,0)"},
		{"1;00123", text, "longtext"},
		{"4006381333931;036000291452", text, ""},
		{"4006381333931", text, ""},
		{"+4930123", text, ""},
		{"12E3", text, ""},
		{"$5", text, ""},
		{"5;NA", text, ""},
		{"192.168.100.200", text, ""},
		{"1.2.10", text, ""},
		{"12.50;3", "decimal(14,2)", ""},
		{"12345678901234567.89", "decimal(23,2)", ""},
		{"1.234,5;1,234", "decimal(15,3)", ""},
		{"1.005", "decimal(15,3)", ""},
		{"1,234", text, ""},
		{"1,5;1.5", text, ""},
		{"#0.5;#1e-7", "decimal(19,7)", "double"},
		{"#1e300", "double", "double"},
		{"31.12.2026;2026-01-01;03.04.2026", "date", "date"},
		{"2026-01-01;2026-01-01T10:00:00.5Z", "datetime(3)", "datetime(6)"},
		{"03/04/2026", text, ""},
		{"2026-02-30", text, ""},
		{"2210-11-3", text, ""},
		{"2010-11-3", text, ""},
		{"2010-11-03;2210-11-03", text, ""},
		{"3001.10.12", text, ""},
		{"13-2-3001", text, ""},
		{"8/10/12;12/14/16", text, ""},
		{"16/07/68", text, ""},
		{"31/12/26;05/01/26", "date", ""},
		{"2026/3/4;2026.03.04;2999-12-31;0001-01-01;1 May 1650", "date", ""},
		{"12/14/26 10:00;2026-3-4 10:00", "datetime", ""},
		{"", text, "longtext"},
		{strings.Repeat("é", 400), "varchar(1000)", ""},
		{strings.Repeat("a", 20000), "mediumtext", ""},
		{"\xff", "blob", ""},
	} {
		s := surveyed(t, records("a", strings.Split(c.values, ";")...))
		if got := describe(s.Columns(job.Target{}, false)); got != "a "+c.whole {
			t.Errorf("%.40q: got %s, want %s", c.values, got, c.whole)
		}
		if got := describe(s.Columns(job.Target{}, true)); c.partial != "" && got != "a "+c.partial {
			t.Errorf("%.40q at first: got %s, want %s", c.values, got, c.partial)
		}
	}
}

func TestCreatedColumns(t *testing.T) {
	const keyText = "varchar(255) collate utf8mb4_bin!"
	for _, c := range []struct {
		spec                 job.Target
		fields, values, want string
	}{
		{job.Target{Key: []string{"SKU"}, Scope: pairs("client=7")}, "sku|Client|n", "1|2|3",
			"client " + keyText + ", sku " + keyText + ", n bigint"},
		{job.Target{Key: []string{"id"}, Map: pairs("id=Item")}, "item|id|_line", "1|x|3", "id bigint!"},
		{job.Target{}, "Price|n|=price", "x|1|#2", "price decimal(14,2), n bigint"},
		{job.Target{}, " a🙂 ||Price|Price %", "1|2|3|4",
			"a_ bigint, unnamed bigint, Price decimal(14,2), Price % decimal(14,2)"},
		{job.Target{}, "productCode|Art-Nr.|sku|casino", "1|2|#3|4",
			"productCode varchar(255), Art-Nr. varchar(255), sku varchar(255), casino bigint"},
		{job.Target{}, "Listenpreis|price (EUR)|price_group|coffee", "1|#2|3|4",
			"Listenpreis decimal(14,2), price (EUR) decimal(14,2), price_group bigint, coffee bigint"},
		{job.Target{}, "value_inr|PriceINR|SKU price|Teilnr", "1.5|2|#3|4",
			"value_inr decimal(14,2), PriceINR decimal(14,2), SKU price decimal(14,2), Teilnr varchar(255)"},
		{job.Target{}, "Price per SKU|cost_per_unit|price_period", "1|2|3",
			"Price per SKU decimal(14,2), cost_per_unit decimal(14,2), price_period bigint"},
		{job.Target{Scope: pairs("client_id=7")}, "Client ID|n", "7|3", "client_id " + keyText + ", n bigint"},
		{job.Target{Scope: pairs("client_id=7")}, "Client ID|client_id", "1|7",
			"client_id " + keyText + ", Client ID bigint"},
		{job.Target{Key: []string{"item"}}, "item", "1", "item " + keyText},
		{job.Target{Key: []string{"item", "from"}}, "item|from", "1|2", "item bigint!, from bigint!"},
		{job.Target{}, "Order Date|shipped_on|size", "12/14/16|12/14/16|12/14/16",
			"Order Date date, shipped_on date, size varchar(255)"},
		{job.Target{}, "a|A", "1|2", `the fields "a" and "A" would both become*`},
		{job.Target{Key: []string{"b"}}, "a", "1", "--key b: there is no such field*"},
		{job.Target{Key: []string{"a"}}, "a", strings.Repeat("x", 200), "a varchar(400) collate utf8mb4_bin!"},
	} {
		if got := describe(surveyed(t, records(c.fields, c.values)).Columns(c.spec, false)); !matches(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.fields, got, c.want)
		}
	}
}

func TestCopiedColumns(t *testing.T) {
	from := table("id:int:auto", "url:text", "n:decimal(5,1):required", "total:bigint:generated").Columns
	columns, err := mapping.Copied(job.Target{Key: []string{"page"}, Map: pairs("page=url")}, from)
	if got := describe(columns, err); !matches(got, "id *!, page text!, n decimal(5,1)!, total bigint!") {
		t.Fatal(got)
	}
	if columns[0].Default || columns[0].AutoIncrement || columns[3].Generated {
		t.Errorf("a copy's columns are not plain: %+v", columns)
	}
}

func TestCreatedTableTakesEveryRowSurveyed(t *testing.T) {
	pool := strings.Split("1;-7;0;00123;1,234;1.234;1.000;12,50;12.50;1.234,56;1,234,567;"+
		"1e-7;1.2E+12;#1.5;#1e40;#12345678901234567890.5;"+
		"31.12.2026;12/31/2026;03/04/2026;03.04.2026;2026-03-04 05:06:07.123456;9999-12-31 "+
		"23:00:00-05:00;0000-00-00;16/07/68;16/07/05;8/10/12;$1.000;€5;;NULL;n/a;x;🙂;?;\xff", ";")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var lines []string
		for range 1 + random.IntN(3) {
			lines = append(lines, pool[random.IntN(len(pool))]+"|"+pool[random.IntN(len(pool))]+"|x")
		}
		rows := records("a|b|"+strings.Repeat("long ", 20), lines...)
		var spellings mapping.Spellings
		var survey mapping.Survey
		for _, r := range rows {
			spellings.Add(&r)
			survey.Add(&r)
		}
		columns, err := survey.Columns(job.Target{}, false)
		if err != nil {
			t.Fatal(err)
		}
		for i, f := range rows[0].Header.Fields {
			rows[0].Header.Fields[i].Spelling = spellings.Final()[f.Name]
		}
		m := newMapper(t, job.Target{}, job.Table{Columns: columns})
		m.Strict()
		for _, r := range rows {
			if _, reject, err := m.Append(nil, &r, []record.Record{r}); reject != "" || err != nil {
				t.Fatalf("%q into %s: %s %v", lines, describe(columns, nil), reject, err)
			}
		}
	}
}
