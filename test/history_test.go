package test

import (
	"fmt"
	"strings"
	"testing"
)

// The guide's queries are run on its own example, after the first night has been moved into the past.
func TestTheGuideFindsANightsChangesAndPutsThemBack(t *testing.T) {
	t.Parallel()
	blocks := map[string]string{}
	for _, block := range fence.FindAllStringSubmatch(manualPage(t, "docs/guards.md"), -1) {
		blocks[block[1]] = block[2]
	}
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Env = append(d.Env, "TOWLINE_DB="+d.db.URL)
		statements := func(name string) []string {
			return strings.Split(strings.TrimSuffix(blocks[name], ";\n"), ";\n")
		}
		const offers = "SELECT * FROM offers ORDER BY client_id, sku"
		for _, deletes := range []string{"mark", "delete"} {
			d.db.Run(t, "DROP TABLE IF EXISTS offers", "DROP TABLE IF EXISTS offer_history",
				`CREATE TABLE offers (client_id INT NOT NULL, sku VARCHAR(20) NOT NULL, cost DECIMAL(8,3),
					price DECIMAL(8,2), discontinued_at DATETIME, PRIMARY KEY (client_id, sku))`,
				"INSERT INTO offers VALUES (8, 'D-4', 1, 1, NULL)")
			script := blocks["sh"]
			if deletes == "delete" {
				script = strings.Replace(script, "--on-missing 'discontinued_at=now()'", "", 1)
			}
			first, second, _ := strings.Cut(script, "\nnightly\n")
			d.Script(first + "\nnightly").Expect(0)
			before := fmt.Sprint(d.db.Rows(t, offers))
			d.db.Run(t, "UPDATE offer_history SET changed_at = '2026-03-03 02:30:00'")
			d.Script(first + second).Expect(0)

			d.expect("SELECT change_kind, sku FROM ("+statements("sql changed")[0]+") changes ORDER BY sku",
				"update|A-1", deletes+"|C-3", "insert|D-4")
			d.expect("SELECT COUNT(*) FROM offer_history h JOIN towline_runs r ON r.run = h.change_run", "6")

			d.db.Run(t, statements("sql before")...)
			d.Script(blocks["sh illustration"]).Expect(0)
			d.db.Run(t, statements("sql after")...)
			if after := fmt.Sprint(d.db.Rows(t, offers)); after != before {
				t.Fatalf("got %s, want %s", after, before)
			}
		}
	})
}
