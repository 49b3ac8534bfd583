package test

import (
	"fmt"
	"strings"
	"testing"
)

// The guide's queries are run on its own example, after the first night has been moved into the past.
func TestTheGuideFindsANightsChanges(t *testing.T) {
	t.Parallel()
	blocks := guideBlocks(t, "docs/guards.md")
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Env = append(d.Env, "TOWLINE_DB="+d.db.URL)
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
			d.db.Run(t, "UPDATE offer_history SET changed_at = '2026-03-03 02:30:00'")
			d.Script(first + second).Expect(0)

			changed := guideStatements(blocks["sql changed"])[0]
			d.expect("SELECT change_kind, sku FROM ("+changed+") changes ORDER BY sku",
				"update|A-1", deletes+"|C-3", "insert|D-4")
			d.expect("SELECT COUNT(*) FROM offer_history h JOIN towline_runs r ON r.run = h.change_run", "6")
		}
	})
}

// guideBlocks returns the last block of each kind in a page.
func guideBlocks(t *testing.T, page string) map[string]string {
	blocks := map[string]string{}
	for _, block := range fence.FindAllStringSubmatch(manualPage(t, page), -1) {
		blocks[block[1]] = block[2]
	}
	return blocks
}

func guideStatements(block string) []string {
	return strings.Split(strings.TrimSuffix(block, ";\n"), ";\n")
}

func TestTheGuidePutsANightOfTheShopBack(t *testing.T) {
	t.Parallel()
	recipe, shop := guideBlocks(t, "docs/guards.md"), guideBlocks(t, "docs/feeds.md")
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Env = append(d.Env, "TOWLINE_DB="+d.db.URL)
		d.shop(guideStatements(strings.ReplaceAll(shop["sql"], "INT AUTO_INCREMENT PRIMARY KEY", "{id}"))...)
		night := func(client, text, more string) {
			d.Write("o.xml", text)
			d.run(0, words("o.xml --table offers --key sku --mode sync --max-delete 1 --changes offer_history "+
				"--map product_id=UPC --map brand_id=Brand --map price=cost --lookup product_id=products.upc "+
				"--lookup brand_id=brands.name --create-missing brand_id --child price_tiers=tier "+
				"--scope client_id="+client+more)...)
		}
		state := func() string {
			return fmt.Sprint(d.db.Rows(t, `SELECT client_id, sku, product_id, brand_id, price, discontinued_at,
				min_qty, discount FROM offers LEFT JOIN price_tiers ON offer_id = id ORDER BY 1, 2, min_qty`))
		}
		night("7", shop["xml"], "")
		night("8", shop["xml"], "")
		before := state()
		// The tiers of A-1 change, B-2 leaves, D-4 comes with a tier, and C-3 gets a price and a tier.
		second := strings.NewReplacer(`"100" discount="12"`, `"200" discount="15"`, `"B-2"`, `"D-4"`,
			"2.50</cost>", `2.75</cost><tier min_qty="1" discount="1"/>`).Replace(shop["xml"])
		for flags, lists := range map[string]string{" --on-missing discontinued_at=now()": "3", "": "4"} {
			d.db.Run(t, "UPDATE offer_history SET changed_at = '2026-03-03 02:30:00'")
			night("7", second, flags)
			d.expect(`SELECT COUNT(*) FROM offer_history
				WHERE change_kind = 'children' AND changed_at > '2026-03-04 00:00:00'`, lists)
			d.db.Run(t, guideStatements(recipe["sql before"])...)
			d.Script(recipe["sh illustration"]).Expect(0)
			d.db.Run(t, guideStatements(recipe["sql after"])...)
			if after := state(); after != before {
				t.Fatalf("%s: got %s, want %s", flags, after, before)
			}
		}
	})
}
