package test

import (
	"encoding/json"
	"testing"
)

const nightlyFeeds = `defaults:
  schedule: "0 2 * * *"
  table: products
  key: sku
  mode: sync
feeds:
  prices-${row.client}:
    for_each: SELECT client, file FROM clients
    source: ${row.file}
    scope:
      client: ${row.client}
    set: price=round(cost*${MARKUP}, 2)
`

func TestServeRunsEachClientsFeedOnceAndOneFailureHoldsUpNone(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t,
			"CREATE TABLE clients (client INT PRIMARY KEY, file VARCHAR(50))",
			"INSERT INTO clients VALUES (1, 'one.csv'), (2, 'missing.csv'), (3, 'three.csv')",
			"CREATE TABLE products (client INT, sku VARCHAR(20), price DECIMAL(8,2), PRIMARY KEY (client, sku))")
		d.Write("one.csv", "sku,cost\na,1.05\nb,2.10\n")
		d.Write("three.csv", "SKU;Cost\na;10,10\n")
		d.Write("feeds.yaml", nightlyFeeds)
		d.Env = append(d.Env, "MARKUP=1.1", "TOWLINE_DB="+d.db.URL)

		mustSay(t, d.Run("streamer", "serve", "feeds.yaml", "--once").Expect(1), "missing.csv")
		d.expect("SELECT client, sku, price FROM products ORDER BY client, sku", "1|a|1.16", "1|b|2.31", "3|a|11.11")
		d.Run("streamer", "serve", "feeds.yaml", "--once").Wait()

		mustSay(t, d.Run("streamer", "status").Expect(0), "prices-1", "prices-2", "missing.csv", "NEXT RUN")
		var status struct {
			Feeds []struct{ History []struct{ State string } }
		}
		p := d.Run("streamer", "status", "prices-3", "--json").Expect(0)
		if err := json.Unmarshal([]byte(p.Stdout()), &status); err != nil || len(status.Feeds) != 1 ||
			len(status.Feeds[0].History) != 1 || status.Feeds[0].History[0].State != "done" {
			t.Fatal(p)
		}
	})
}

func TestAWrongFeedsFileIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Env = append(d.Env, "SECRET=s3cret")
	for _, option := range []string{"tabel: t", "mode: ${SECRET}", "table: [a, b]"} {
		d.Write("feeds.yaml", "feeds:\n  one:\n    source: a.csv\n    schedule: \"0 2 * * *\"\n    "+option+"\n")
		p := d.Run("streamer", "serve", "feeds.yaml", "--once", "--db", d.db.URL).Expect(2)
		mustSay(t, p, "feeds.yaml:5")
		mustNotSay(t, p, "s3cret")
	}
}
