package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// The guide's blocks are pasted as they are, but for the addresses of its two servers.
func TestTheFeedsGuideDoesAWholeJob(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(manualPage(t, "docs/feeds.md"), "## A whole job")
	blocks := map[string]string{}
	for _, block := range fence.FindAllStringSubmatch(section, -1) {
		blocks[block[1]] = block[2]
	}
	eachDesk(t, func(t *testing.T, d *desk) {
		ftp := testkit.StartFTP(t, "ssl_enable=YES")
		d.Env = append(d.Env, "SSL_CERT_FILE="+ftp.Cert, "ACME_PASSWORD="+ftp.Password)
		schema := strings.ReplaceAll(blocks["sql"], "INT AUTO_INCREMENT PRIMARY KEY", "{id}")
		d.shop(strings.Split(strings.TrimSuffix(schema, ";\n"), ";\n")...)
		d.Write("shop.yaml", strings.NewReplacer("//acme:", "//ftp:", "ftp.acme.example", ftp.Address).
			Replace(blocks["yaml shop.yaml"]))
		age := 9 * time.Hour
		send := func(text string) {
			age -= time.Hour
			deliver(t, filepath.Join(ftp.Home, "prices_"+age.String()+".xml"), text, age)
		}
		night := func(status int, text string) {
			t.Helper()
			send(text)
			for _, name := range []string{"acme-7", "acme-8"} {
				d.Run("streamer", "feed", "run", name, "--max-delete", "50%", "--db", d.db.URL).Expect(0)
			}
			d.Run("streamer", "serve", "shop.yaml", "--once", "--db", d.db.URL).Expect(status)
		}
		const offers = `SELECT sku, product_id, name, ROUND(price * 100), CASE WHEN discontinued_at IS NULL THEN 'on'
			END
			FROM offers JOIN brands b ON b.id = brand_id WHERE client_id = 7 ORDER BY sku`
		const tiers = `SELECT sku, min_qty, discount FROM price_tiers JOIN offers ON id = offer_id WHERE client_id = 8
			ORDER BY 1, 2`
		const history = `SELECT sku, change_kind FROM offer_history WHERE client_id = 7 AND change_table = 'offers'
			ORDER BY sku, change_id`

		first := blocks["xml"]
		send(first)
		d.Script(exampleURL.ReplaceAllLiteralString(blocks["sh illustration"], d.db.URL)).Expect(0)
		d.expect(offers, "A-1|1|Acme|1200|on", "B-2|2|Bolt|600|on", "C-3|3|Acme|300|on")
		d.expect("SELECT ROUND(price) FROM offers WHERE client_id = 8 AND sku = 'A-1'", "15")
		d.expect(tiers, "A-1|10|5", "A-1|100|12", "B-2|50|3")

		const free = `<offer sku="F-%d"><UPC>012345678905</UPC><Brand>Free</Brand><cost>0</cost></offer>`
		night(1, strings.Replace(regexp.MustCompile(`<cost>[\d.]+`).ReplaceAllString(first, "<cost>0"),
			"</offers>", numbered("", free, 9)+"</offers>", 1))
		d.expect(history, "A-1|insert", "B-2|insert", "C-3|insert")

		// A-1 changes, B-2 leaves, the price of C-3 falls too far, and D-4 is of an unknown product.
		night(3, strings.NewReplacer("10.00", "11.00", `"100" discount="12"`, `"200" discount="15"`,
			`"B-2"`, `"D-4"`, "036000291452", "999", "Bolt", "Dud",
			"<Brand>Acme</Brand><cost>2.50</cost>",
			`<Brand>Cheap</Brand><cost>1.00</cost><tier min_qty="1" discount="1"/>`,
		).Replace(first))
		d.expect(offers, "A-1|1|Acme|1320|on", "B-2|2|Bolt|600|NULL", "C-3|3|Acme|300|on")
		d.expect(tiers, "A-1|10|5", "A-1|200|15", "B-2|50|3")
		d.expect("SELECT name FROM brands ORDER BY name", "Acme", "Bolt")

		night(0, first)
		d.expect(offers, "A-1|1|Acme|1200|on", "B-2|2|Bolt|600|on", "C-3|3|Acme|300|on")
		d.expect(tiers, "A-1|10|5", "A-1|100|12", "B-2|50|3")
		d.expect(history, "A-1|insert", "A-1|update", "A-1|update", "B-2|insert", "B-2|mark", "B-2|update",
			"C-3|insert")
	})
}
