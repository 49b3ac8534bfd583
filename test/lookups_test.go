package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// shop creates tables whose statements may have {id}, a key that the database numbers, and {text}, which ignores case.
func (d *desk) shop(statements ...string) {
	d.t.Helper()
	types := strings.NewReplacer("{id}", "INT AUTO_INCREMENT PRIMARY KEY", "{text}",
		"VARCHAR(20) COLLATE utf8mb4_general_ci")
	if d.db.Kind == testkit.SQLite {
		types = strings.NewReplacer("{id}", "INTEGER PRIMARY KEY", "{text}", "VARCHAR(20) COLLATE NOCASE")
	}
	for _, statement := range statements {
		d.db.Run(d.t, types.Replace(statement))
	}
}

const (
	brandsTable   = "CREATE TABLE brands (id {id}, name {text} NOT NULL UNIQUE, CHECK (name <> 'Banned'))"
	productsTable = "CREATE TABLE products (id INT PRIMARY KEY, upc {text} NOT NULL)"
	offersTable   = `CREATE TABLE offers (id {id}, sku VARCHAR(20) NOT NULL UNIQUE, product_id INT, brand_id INT,
		price DECIMAL(8,2), CHECK (price <> 13), FOREIGN KEY (product_id) REFERENCES products (id),
		FOREIGN KEY (brand_id) REFERENCES brands (id))`
	stockTable = `CREATE TABLE stock (store INT NOT NULL, product_id INT NOT NULL, qty INT,
		PRIMARY KEY (store, product_id), FOREIGN KEY (product_id) REFERENCES products (id))`
	someProducts = "INSERT INTO products VALUES (1, 'u1'), (2, 'u2'), (3, 'u3'), (4, 'twice'), (5, 'TWICE')"
	allOffers    = "SELECT sku, product_id, name, ROUND(price) FROM offers LEFT JOIN brands b ON b.id = " +
		"brand_id ORDER BY sku"
)

// rehearse runs a job as a dry run, which must write to none of some tables, and then for real, to the same counts.
func (d *desk) rehearse(status int, tables string, args ...string) testkit.Receipt {
	d.t.Helper()
	contents := func() (all string) {
		for _, table := range words(tables) {
			all += fmt.Sprint(d.db.Rows(d.t, "SELECT * FROM "+table+" ORDER BY 1, 2"))
		}
		return all
	}
	before := contents()
	dry := d.run(status, append(slices.Clone(args), "--dry-run")...)
	if contents() != before {
		d.t.Fatalf("a dry run wrote: %q", args)
	}
	r := d.run(status, args...)
	if dry.Counts != r.Counts {
		d.t.Fatalf("%q\n dry %+v\nreal %+v", args, dry.Counts, r.Counts)
	}
	return r
}

func (d *desk) expectCounts(r testkit.Receipt, want string) {
	d.t.Helper()
	got := countsOf(r)
	if r.Created > 0 {
		got += fmt.Sprint(" created ", r.Created)
	}
	if got != want {
		d.t.Fatalf("got %s, want %s", got, want)
	}
}

func (d *desk) expectRejects(r testkit.Receipt, want ...string) {
	d.t.Helper()
	got := d.storedRejects(r.Job)
	if !slices.EqualFunc(got, want, strings.Contains) {
		d.t.Fatalf("got the rejects %q, want %q", got, want)
	}
}

func TestLookupsStoreKeysAndCreateOnlyForRecordsThatLand(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.shop(brandsTable, productsTable, offersTable, someProducts, "INSERT INTO brands (name) VALUES ('Acme')")
		args := words("o.csv --table offers --key sku --map product_id=UPC --map brand_id=Brand " +
			"--lookup product_id=products.upc --lookup brand_id=brands.name --create-missing brand_id")
		d.Write("o.csv",
			"sku,UPC,Brand,price\nA,u1,ACME,1\nB,U2,Bolt,2\nC,u9,Lost,3\nD,twice,Lost,4\nE,,BOLT,5\nF,u3, ,6\n")
		r := d.rehearse(3, "brands offers", args...)
		d.expectCounts(r, "read 6 written 4 rejected 2 created 1")
		d.expectRejects(r, `4: product_id: "u9" matches no row of`, `5: product_id: "twice" matches several rows of`)
		d.expect(allOffers, "A|1|Acme|1", "B|2|Bolt|2", "E|NULL|Bolt|5", "F|3|NULL|6")
		d.expectCounts(d.rehearse(3, "brands offers", args...), "read 6 unchanged 4 rejected 2")

		d.db.Run(t, "INSERT INTO products VALUES (9, 'u9')")
		d.expectCounts(d.run(3, append(args, "--retry-rejects")...), "read 6 resumed 4 written 1 rejected 1 created 1")

		d.Write("o.csv", "sku,UPC,Brand,price\nA,u2,Bolt,1\n")
		d.refuse(0, append(args, "--dry-run"), `product_id "u1" → "u2", brand_id "Acme" → "Bolt"`)

		// The database refuses a row, and a value.
		d.Write("o.csv", "sku,UPC,Brand,price\nG,u1,Gone,13\nH,u1,ZED,13\nI,u1,Zed,1\nJ,u1,Banned,1\n")
		r = d.run(3, args...)
		d.expectCounts(r, "read 4 written 1 rejected 3 created 1")
		d.expectRejects(r, "2: ", "3: ", `5: brand_id: "Banned" cannot be created in`)

		d.Write("o.csv", "sku,UPC,Brand,price\nX,u1,Nobody,1\nA,u1,Yew,1\n")
		r = d.rehearse(0, "brands offers", append(args, "--mode", "update")...)
		d.expectCounts(r, "read 2 written 1 unmatched 1 created 1")
		d.expect("SELECT name FROM brands ORDER BY id", "Acme", "Bolt", "Lost", "Zed", "Yew")
	})
}

func TestASyncByALookedUpKey(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.shop(productsTable, stockTable, someProducts)
		planned := words("s.csv --table stock --key product_id --scope store=7 --mode sync --max-delete 2 " +
			"--map product_id=upc --lookup product_id=products.upc")
		const stock = "SELECT product_id, qty FROM stock WHERE store = 7 ORDER BY 1"
		for _, args := range [][]string{planned, append(slices.Clone(planned), "--exec", "cat")} {
			d.db.Run(t, "DELETE FROM stock",
				"INSERT INTO stock VALUES (7, 1, 0), (7, 2, 0), (7, 3, 0), (7, 4, 0), (8, 3, 0)")
			// Neither an unknown value nor one that is too long keeps row 3. Rows 2 and 4 may be those of rejects.
			d.Write("s.csv",
				"upc,qty\nu1,5\nU1,6\nu1,7\nu2,many\nnew,1\n"+strings.Repeat("x", 30)+",1\ntwice,1\nU1,8\n")
			r := d.run(3, args...)
			d.expectCounts(r, "read 8 written 4 deleted 1 rejected 4")
			d.expect(stock, "1|8", "2|0", "4|0")
			d.expect("SELECT COUNT(*) FROM stock WHERE store = 8", "1")
		}
		d.Write("s.csv", "upc,qty\nU1,1\nu3,3\nu1,8\nu2,0\n")
		r := d.rehearse(0, "stock", planned...)
		if r.Repeated != 1 || r.New != 1 || r.Unchanged != 3 || r.Deleted != 1 {
			t.Fatalf("%+v", r)
		}

		// A file of unknown values is refused before any write, also to a scope with no rows.
		d.Write("s.csv", "upc,qty\nu1,1\nx,1\ny,1\n")
		d.refuse(1, append(planned, "--max-rejects", "1"), "2 of 3", `"x" matches no row`, "Nothing was written")
		d.db.Run(t, "DELETE FROM stock")
		d.refuse(1, append(planned, "--max-rejects", "1"), "2 of 3", "Nothing was written")
	})
}

func TestAJobThatCreatesItsKeysResumes(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.shop(brandsTable, "CREATE TABLE sales (brand_id INT PRIMARY KEY, n INT, FOREIGN KEY (brand_id) "+
			"REFERENCES brands (id))")
		d.Write("s.csv", numbered("brand,n", "b%[1]d,%[1]d", 300)+"B0,-1\n")
		args := words("s.csv --table sales --mode sync --map brand_id=brand --lookup brand_id=brands.name " +
			"--create-missing brand_id")
		if r := d.run(0, append(args, "--dry-run")...); r.Created != 300 || r.New != 300 || r.Changed != 1 {
			t.Fatalf("%+v", r)
		}
		d.interrupt(args...)
		if r := d.run(0, args...); r.Resumed == 0 || r.Deleted > 0 {
			t.Fatalf("%+v", r)
		}
		d.expect("SELECT COUNT(*), MIN(n), (SELECT COUNT(*) FROM brands) FROM sales", "300|-1|300")
		d.expect("SELECT name FROM brands JOIN sales ON id = brand_id WHERE n = -1", "b0")
	})
}

func TestLookupsInTheOtherModes(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.shop(brandsTable, productsTable, offersTable, someProducts, "CREATE TABLE flat (product_id INT, day INT)",
			`CREATE TABLE tree (id {id}, code VARCHAR(9) NOT NULL UNIQUE, up INT, maker VARCHAR(9), brand_id INT,
				FOREIGN KEY (up) REFERENCES tree (id))`)
		d.Write("f.csv", "product_id,day\nu2,1\nu3,2\nu2,1\n")
		for _, flags := range []string{"--table flat", "--table flat --mode replace", "--table f_{day} --like flat"} {
			d.rehearse(0, "flat", words("f.csv --lookup product_id=products.upc "+flags)...)
			d.expect("SELECT product_id FROM flat ORDER BY 1", "2", "2", "3")
		}
		d.expect("SELECT product_id FROM f_2", "3")

		// A table's own rows, in two steps.
		d.Write("t.csv", "code,parent,maker\nleaf,root,Acme\nroot,,ACME\n")
		own := words("t.csv --table tree --key code --map up=parent --lookup up=tree.code")
		d.refuse(2, own, "--mode update --key code")
		d.run(0, "t.csv", "--table", "tree", "--key", "code")
		d.run(0, append(own, "--mode", "update")...)
		d.expect("SELECT a.code, b.code FROM tree a JOIN tree b ON b.id = a.up", "leaf|root")

		// A backfill.
		d.expectCounts(d.run(0, "--from", d.db.URL, "--query", "SELECT id, maker FROM tree", "--table", "tree",
			"--mode", "update",
			"--map", "brand_id=maker", "--set", "maker=maker", "--lookup", "brand_id=brands.name", "--create-missing",
			"brand_id"),
			"read 2 written 2 created 1")
		d.expect("SELECT name FROM tree JOIN brands b ON b.id = brand_id", "Acme", "Acme")
	})
}

func TestLookupsAndChildrenThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.shop(brandsTable, productsTable, offersTable, tiersTable, "CREATE TABLE loose (offer_id INT, note TEXT)",
		"CREATE TABLE makers (id {id}, name TEXT UNIQUE, country TEXT NOT NULL)",
		"CREATE TABLE codes (code TEXT PRIMARY KEY)")
	d.Write("o.jsonl", `{"sku":"A","brand_id":"Acme","tier":[{"qty":1,"price":2}]}`+"\n")
	for flags, says := range map[string]string{
		"--lookup brand_id=brands":                                               "name a table and its column",
		"--lookup brand=brands.name":                                             `has no column "brand"`,
		"--lookup brand_id=brand.name":                                           "there is no table brand",
		"--lookup brand_id=brands.title":                                         `has no column "title"`,
		"--lookup brand_id=makers.name":                                          "points at brands",
		"--lookup price=codes.code":                                              "give them one type",
		"--lookup price=loose.note":                                              "no primary key",
		"--lookup brand_id=brands.name --scope brand_id=1 --mode append":         "--scope",
		"--lookup brand_id=brands.name --table none":                             "there is no table none",
		"--create-missing brand_id":                                              "needs --lookup brand_id=",
		"--lookup product_id=products.upc --create-missing product_id":           "needs a unique index",
		"--table loose --lookup offer_id=makers.name --create-missing offer_id":  "also needs country",
		"--lookup brand_id=brands.name --create-missing brand_id --mode replace": "use --mode sync",
		"--child tiers=tier":                                                     "name that with --key",
		"--key sku --child tiers=tier --mode replace":                            "use --mode sync",
		"--key sku --child loose=tier":                                           "has no foreign key to offers",
		"--key sku --child tiers=tier":                                           "no field fills column min_qty",
		"--key sku --child tiers=tier --map tiers.min_qty=from":                  `there is no field "from"`,
		"--key sku --child tiers=tier --map tiers.qty=qty":                       `has no column "qty"`,
		"--key sku --child tiers=tier --set tiers.min_qty=qyt":                   "no field qyt",
		"--key sku --child tiers=tier --set tiers.offer_id=1":                    "gets the parent's key",
	} {
		d.refuse(2, words("o.jsonl --table offers "+flags), says)
	}
	d.expect("SELECT COUNT(*) FROM offers", "0")
}

func TestALookedUpKeyIsCheckedLoggedAndMarkedAsItIsStored(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.shop(brandsTable, `CREATE TABLE sales (brand_id INT PRIMARY KEY, n INT, gone INT DEFAULT 0,
			FOREIGN KEY (brand_id) REFERENCES brands (id))`)
		args := append(words("s.csv --table sales --mode sync --max-delete 1 --lookup brand_id=brands.name "+
			"--create-missing brand_id --on-missing gone=1 --changes log --check"), "brand_id > 0 and n > 0")
		d.Write("s.csv", "brand_id,n\nAcme,1\nBolt,2\nDud,0\n")
		d.expectCounts(d.rehearse(3, "brands sales", args...), "read 3 written 2 rejected 1 created 2")
		d.Write("s.csv", "brand_id,n\nACME,3\n")
		d.expectCounts(d.rehearse(0, "brands sales", args...), "read 1 written 1 deleted 1")
		d.expect("SELECT name, change_kind FROM log JOIN brands ON id = brand_id ORDER BY name, change_id",
			"Acme|insert", "Acme|update", "Bolt|insert", "Bolt|mark")
	})
}
