package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// table makes a table from "name:type:traits" for each column.
func table(columns ...string) job.Table {
	t := job.Table{Label: "shop.t"}
	for i, text := range columns {
		parts := strings.Split(text+"::", ":")
		has := func(trait string) bool { return strings.Contains(parts[2], trait) }
		t.Columns = append(t.Columns, column.Column{
			Name: parts[0], Type: db.ParseType(parts[1]), Nullable: parts[2] == "",
			Default: has("auto"), AutoIncrement: has("auto"), Generated: has("generated"),
		})
		if has("key") {
			t.Key = append(t.Key, i)
		}
	}
	return t
}

// header takes names between bars. One that starts with = is computed.
func header(names string) *record.Header {
	h := &record.Header{}
	for name := range strings.SplitSeq(names, "|") {
		name, computed := strings.CutPrefix(name, "=")
		h.Fields = append(h.Fields, record.Field{Name: name, Computed: computed})
	}
	return h
}

// line takes texts between bars. ? is absent, and one that starts with # is a JSON number.
func line(h *record.Header, texts string) record.Record {
	r := record.Record{Line: 7, Raw: []byte(texts), Header: h}
	for text := range strings.SplitSeq(texts, "|") {
		v := record.Value{Kind: record.Text, Data: []byte(text)}
		if number, ok := strings.CutPrefix(text, "#"); ok {
			v = record.Value{Kind: record.Number, Data: []byte(number)}
		} else if text == "?" {
			v = record.Value{}
		}
		r.Values = append(r.Values, v)
	}
	return r
}

func show(cells row.Cells) string {
	var texts []string
	for _, c := range cells.Split(nil) {
		texts = append(texts, []string{"?", "NULL", string(c.Data)}[c.State])
	}
	return strings.Join(texts, "|")
}

func pairs(texts ...string) (all []job.Pair) {
	for _, text := range texts {
		name, value, _ := strings.Cut(text, "=")
		all = append(all, job.Pair{Column: name, Value: value})
	}
	return all
}

func newMapper(t testing.TB, spec job.Target, table job.Table) *mapping.Mapper {
	t.Helper()
	m, err := mapping.New(spec, table)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// convert returns a record's row, its reject or its error, as text.
func convert(m *mapping.Mapper, width int, r record.Record) string {
	data, reject, err := m.Append(nil, &r, []record.Record{r})
	if err != nil {
		return "error: " + err.Error()
	}
	if reject != "" {
		return "reject: " + reject
	}
	rows, err := row.Decode(nil, data, "", width)
	if err != nil || len(rows) != 1 {
		return fmt.Sprint(len(rows), " rows: ", err)
	}
	return strings.TrimSpace(rows[0].Shard + " " + show(rows[0].Cells))
}

// matches compares with want, in which each * stands for any text.
func matches(got, want string) bool {
	parts := strings.Split(want, "*")
	got, ok := strings.CutPrefix(got, parts[0])
	for _, part := range parts[1:] {
		var found bool
		_, got, found = strings.Cut(got, part)
		ok = ok && found
	}
	return ok && (got == "" || strings.HasSuffix(want, "*"))
}

var (
	products = table("id:int:auto", "sku:varchar(9):key", "name:text:required", "price:decimal(8,2)",
		"total:int:generated")
	upsert = job.Target{Mode: job.Upsert}
)

func TestFieldsMeetColumns(t *testing.T) {
	shards := job.Target{Table: "shop.stock_{Day}"}
	scoped := table("client:int:key", "sku:text:key", "size:text:key")
	for _, c := range []struct {
		name                 string
		spec                 job.Target
		table                job.Table
		fields, values, want string
	}{
		{"case and spacing", upsert, products, " Price |S K U|colour|total", "1,5|a|red|3",
			"?|a|?|1.50|? unused colour,total"},
		{"odd names", job.Target{}, table("from:text", "order_no:int", "a`b:int"), "Order No.|FROM|a`b", "1|x|2",
			"x|1|2"},
		{"exact first", job.Target{}, table("a_b:int", "ab:int"), "ab|A_B", "1|2", "2|1"},
		{"two columns", job.Target{}, table("a_b:int", "ab:int"), "a b", "1", `usage: the field "a b" fits both*`},
		{"two fields", upsert, products, "sku|SKU", "a|b", `usage: the fields "sku" and "SKU" both match column sku*`},
		{"map chooses", job.Target{Mode: job.Upsert, Map: pairs("sku=SKU")}, products, "sku|SKU", "a|b",
			"?|b|?|?|? unused sku"},
		{"mapped field leaves its name", job.Target{Mode: job.Upsert, Map: pairs("sku=name")}, products, "name", "a",
			"?|a|?|?|?"},
		{"one field twice", job.Target{Map: pairs("sku=n", "name=n")}, products, "N", "a", "?|a|a|?|?"},
		{"map of no field", job.Target{Map: pairs("sku=x")}, products, "name", "a",
			`usage: --map sku=x: there is no field "x"*`},
		{"map of no column", job.Target{Map: pairs("x=name")}, products, "name", "a", `usage: *has no column "x"*`},
		{"map of a generated column", job.Target{Map: pairs("total=n")}, products, "n", "1",
			"usage: *the database computes*"},
		{"computed wins", job.Target{Mode: job.Upsert, Map: pairs("price=cost")}, products, "sku|cost|price|=price",
			"a|1|2|#3", "?|a|?|3.00|?"},
		{"end of a path", upsert, products, "item.sku|net.price|gross.price|maker.id", "a|1|2|3",
			"?|a|?|?|? unused net.price,gross.price,maker.id"},
		{"whole path first", job.Target{}, table("a_b:int", "b:int"), "a.b", "1", "1|?"},
		{"echoed place", job.Target{}, table("file:text", "n:int"), "_file|_line|n", "f|1|2", "?|2"},
		{"no key", upsert, products, "name", "a", "usage: no field fills the key column sku*"},
		{"append needs all", job.Target{Mode: job.Append}, products, "sku", "a", "usage: no field fills column name*"},
		{"update needs the key", job.Target{Mode: job.Update}, products, "sku|price", "a|", "?|a|?|NULL|?"},
		{"nothing matches", job.Target{}, table("a:int"), "b", "1", "usage: no field matches*"},
		{"record with nothing", job.Target{}, table("a:int"), "a|b", "?|1", "reject: none of its fields*"},
		{"empty key", upsert, products, "sku|name", "|a", "reject: the key sku is empty"},
		{"absent key", upsert, products, "sku|name", "?|a", "reject: the key sku is missing"},
		{"absent required", job.Target{}, products, "sku|name", "a", "reject: name is missing*"},
		{"empty id", job.Target{}, products, "id|sku|name", "|a|", "?|a||?|?"},
		{"null", job.Target{}, table("n:int:required"), "N", "", "reject: N has no value*"},
		{"bad value", upsert, products, "sku|price", "a|12,5O", `reject: price "12,5O" is not a number`},
		{"rounding", upsert, products, "sku|Price", "a|0.125", `reject: *add --set 'price=round(Price, 2)'`},
		{"unsettled", upsert, products, "sku|price", "a|1,234", `error: price "1,234" *--decimal*`},
		{"scope", job.Target{Mode: job.Sync, Scope: pairs("Client=07")}, scoped, "client|sku|size", " 007|a|", "7|a|"},
		{"empty scope", job.Target{Mode: job.Sync, Scope: pairs("client=7")}, scoped, "client|sku|size", "|a|", "7|a|"},
		{"other scope", job.Target{Scope: pairs("client=7")}, scoped, "client|sku|size", "8|a|",
			`reject: client "8" is outside --scope client=7*`},
		{"a scope that reads two ways", job.Target{Scope: pairs("day=2026-04-03")}, table("day:date", "n:int"), "day|n",
			"03/04/2026|1", "error: *--date-order*"},
		{"two scopes", job.Target{Scope: pairs("client=7", "client=8")}, scoped, "sku", "a",
			"usage: *another --scope already fills column client"},
		{"bad scope", job.Target{Scope: pairs("client=x")}, scoped, "sku", "a",
			`usage: --scope client: "x" is not a number`},
		{"computed scope", job.Target{Scope: pairs("client=1")}, scoped, "=client|sku|size", "2|a|",
			"reject: *outside --scope*"},
		{"shard by column", shards, table("day:date"), "day", "31 Dec 2026", "stock_20261231 2026-12-31"},
		{"shard by number", shards, table("day:int"), "day", "07", "stock_7 7"},
		{"shard by field", shards, table("n:int"), "n|day", "1|12/31/2026 10:00", "stock_20261231 1"},
		{"shard by scope", job.Target{Table: "{c}_{n}", Scope: pairs("c=a")}, table("c:text", "n:int"), "n", "1",
			"a_1 a|1"},
		{"shard as syntax", shards, table("day:text"), "day", "a`; DROP", "reject: *is not a date, or letters*"},
		{"empty shard", shards, table("day:date"), "day", "", "reject: Day is empty*"},
		{"long shard", shards, table("day:text"), "day", strings.Repeat("a", 60), "reject: *longer than 64*"},
		{"shard of the ledger", job.Target{Table: "{a}"}, table("a:text"), "a", "Towline_jobs",
			"reject: *Towline's own*"},
		{"no shard field", shards, table("n:int"), "n", "1", `usage: *there is no field "Day"*`},
		{"bad pattern", job.Target{Table: "a_{b"}, table("b:int"), "b", "1", "usage: *between braces*"},
	} {
		h := header(c.fields)
		var got string
		var unused []string
		m, err := mapping.New(c.spec, c.table)
		if err == nil {
			unused, err = m.Check(h)
		}
		if job.IsUsage(err) {
			got = "usage: " + err.Error()
		} else if got = convert(m, len(c.table.Columns), line(h, c.values)); len(unused) > 0 {
			got += " unused " + strings.Join(unused, ",")
		}
		if !matches(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRecordGivesAllItsRowsOrNone(t *testing.T) {
	m := newMapper(t, upsert, products)
	first, second := header("sku|price"), header("name|sku")
	from := line(first, "the text")
	data, reject, err := m.Append(nil, &from, []record.Record{line(first, "a|1"), line(second, "n|b")})
	rows, _ := row.Decode(nil, data, "", len(products.Columns))
	if err != nil || reject != "" || len(rows) != 2 {
		t.Fatal(rows, reject, err)
	}
	if rows[0].More || !rows[1].More || rows[1].Line != 7 || show(rows[1].Cells) != "?|b|n|?|?" {
		t.Errorf("got %+v", rows)
	}
	more, reject, _ := m.Append(data, &from, []record.Record{line(first, "c|1"), line(first, "d|x")})
	if reject == "" || len(more) != len(data) {
		t.Errorf("a rejected record left %d bytes", len(more)-len(data))
	}
	if data, _, err := newMapper(t, job.Target{Discard: true}, job.Table{}).Append(nil, &from,
		[]record.Record{from}); len(data) > 0 || err != nil {
		t.Errorf("a discarded row gave %q, %v", data, err)
	}
}

func TestHeaderThatGrows(t *testing.T) {
	m, h := newMapper(t, upsert, products), header("sku|maker.name")
	for _, step := range []struct{ field, values, want, unused string }{
		{"colour", "a|m|red", "?|a|m|?|?", "colour"},
		{"price", "a|?|?|2", "?|a|?|2.00|?", ""},
		{"name", "a|m|?|?|n", `error: column name was filled from "maker.name"*`, ""},
	} {
		h.Fields = append(h.Fields, record.Field{Name: step.field})
		if got, unused := convert(m, 5, line(h, step.values)), strings.Join(m.Unused(), ","); !matches(got,
			step.want) || unused != step.unused {
			t.Errorf("with %s: got %q, and unused %q", step.field, got, unused)
		}
	}
	m = newMapper(t, upsert, products)
	m.Strict()
	if got := convert(m, 5, line(header("sku|colour"), "a|red")); !matches(got, `error: the field "colour" is new*`) {
		t.Error(got)
	}
}

func TestKeyOfAReject(t *testing.T) {
	m := newMapper(t, job.Target{Mode: job.Sync, Scope: pairs("c=7")}, table("price:int", "c:int:key", "n:int:key"))
	h := header("n|price")
	for values, want := range map[string]string{"007|x": "7|7", "x|1": "", "|1": "", "?|1": ""} {
		r := line(h, values)
		if got := show(m.Key(&r)); got != want {
			t.Errorf("%s: got %q", values, got)
		}
	}
	ragged := line(h, "1")
	if ragged.Reject = "too many fields"; show(m.Key(&ragged)) != "7|1" {
		t.Error("a record that was not parsed has lost the key that it starts with")
	}
	if ragged.Values = nil; m.Key(&ragged) != nil {
		t.Error("a record with no values has a key")
	}
}

// workloads are the rows of the main job and of a price feed.
func workloads(t testing.TB) map[string]func() {
	feed := table("sku:varchar(32):key", "upc:char(13)", "name:varchar(100)", "brand:varchar(40)",
		"price:decimal(10,2)", "weight:double", "stock:int", "updated:date")
	integer := column.Type{Kind: column.Integer, Bits: 64}
	weights := job.Table{Key: []int{0, 1}, Columns: []column.Column{
		{Name: "file", Type: column.Type{Kind: column.Text, Chars: 760}},
		{Name: "line", Type: integer}, {Name: "weight", Type: integer},
	}}
	appender := func(spec job.Target, table job.Table, fields, values string) func() {
		m, rows := newMapper(t, spec, table), []record.Record{line(header(fields), values)}
		var data []byte
		return func() {
			if data, _, _ = m.Append(data[:0], &rows[0], rows); len(data) == 0 {
				t.Fatal("no row")
			}
		}
	}
	return map[string]func(){
		"weights": appender(job.Target{ByLine: true, Key: []string{"file", "line"}}, weights,
			"=file|=line|=weight", "logs/access.log|#1234567|#-4611686018427387905"),
		"feed": appender(upsert, feed, "sku|upc|name|brand|price|weight|stock|updated",
			"AB-1234567|0123456789012|Stainless steel hex bolt M8 x 40|Acme Tools|1249.95|0.25|120|2026-12-31"),
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	for name, add := range workloads(t) {
		if n := testing.AllocsPerRun(10, add); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, add := range workloads(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				add()
			}
		})
	}
}

func records(fields string, lines ...string) (all []record.Record) {
	h := header(fields)
	for _, text := range lines {
		all = append(all, line(h, text))
	}
	return all
}

func TestNothingFillsAColumnOfAnUnknownType(t *testing.T) {
	m := newMapper(t, job.Target{}, table("id:int", "doc:xmltype"))
	if got := convert(m, 2, line(header("id"), "1")); got != "1|?" {
		t.Error(got)
	}
	if got := convert(m, 2, line(header("id|doc"), "1|<a/>")); !matches(got,
		"error: column doc has the type xmltype*") {
		t.Error(got)
	}
}
