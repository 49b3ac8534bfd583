package test

import (
	"fmt"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestManyShortTextColumnsLand(t *testing.T) {
	tryLoads(t, []fileLoad{{
		name: "300", files: list("a.csv", "id"+series(299, ",c#")+"\n"+series(3, "#"+series(299, ",value x")+"\n")),
		args: "a.csv --key id", query: "SELECT c1, c299 FROM @t WHERE id = 3", rows: list("value x|value x"),
	}})
}

func TestACreatedKeyTellsLeadingZerosApart(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		for table, key := range map[string]string{"lone": "item_id", "pair": "shop,item_id"} {
			args := words("a.csv --table " + table + " --key " + key)
			d.Write("a.csv", "shop,item_id,qty\n1,123,1\n")
			d.run(0, args...)
			d.Write("a.csv", "shop,item_id,qty\n1,0123,2\n1,124,003\n")
			d.refuse(3, args, `item_id "0123"`, "int()")
			d.expect("SELECT item_id, qty FROM "+table+" ORDER BY 1", "123|1", "124|3")
			d.run(0, append(args, "--set", "item_id=int(item_id)")...)
			d.expect("SELECT item_id, qty FROM "+table+" ORDER BY 1", "123|2", "124|3")
		}
		// Whoever declares a key as a number means it.
		d.db.Run(t, "CREATE TABLE own (item_id INT PRIMARY KEY)")
		d.run(0, words("a.csv --table own --key item_id")...)
		d.expect("SELECT * FROM own ORDER BY 1", "123", "124")
	})
}

func TestVectorsLandAndRefresh(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	d.db.Run(t, "CREATE TABLE a (id INT PRIMARY KEY, emb VECTOR(4))")
	args := words("a.jsonl --key id")
	// Few rows go by INSERT, and many by LOAD DATA.
	for round, rows := range []int{2, 2, 600, 600} {
		d.Write("a.jsonl", series(rows, fmt.Sprintf(`{"id":#,"emb":[10,0.1,#,%d]}`, round)+"\n"))
		d.run(0, args...)
		d.expect(fmt.Sprintf("SELECT COUNT(*) FROM a WHERE emb = STRING_TO_VECTOR(CONCAT('[10,0.1,', id, ',%d]'))",
			round), fmt.Sprint(rows))
	}
	if got := countsOf(d.run(0, args...)); got != "read 600 unchanged 600" {
		t.Error(got)
	}
	d.Write("a.jsonl", `{"id":1,"emb":[1,2]}`+"\n")
	d.refuse(3, args, "has 2 dimensions, and the column has 4")
}

func TestVectorsAreCopied(t *testing.T) {
	t.Parallel()
	from := testkit.NewDatabase(t, testkit.MySQL)
	from.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, emb VECTOR(2), bare VECTOR)",
		"INSERT INTO t VALUES (1, STRING_TO_VECTOR('[0.1,-20]'), STRING_TO_VECTOR('[3]'))")
	eachDesk(t, func(t *testing.T, d *desk) {
		d.run(0, "--from", from.URL, "--query", "SELECT *, STRING_TO_VECTOR('[4]') AS made FROM t", "--table", "t")
		if d.db.Kind != testkit.MySQL {
			d.expect("SELECT REPLACE(CONCAT(emb), ' ', ''), bare, made FROM t", "[0.1,-20]|[3]|[4]")
			return
		}
		d.expect("SELECT HEX(emb), HEX(bare), HEX(made) FROM t", "CDCCCC3D0000A0C1|00004040|00008040")
		d.expect("SELECT COLUMN_TYPE FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME "+
			"= 't' "+
			"ORDER BY ORDINAL_POSITION", "int", "vector(2)", "vector(2048)", "vector(16383)")
	})
}

func TestMariaDBsOwnTypes(t *testing.T) {
	t.Parallel()
	const id = "123e4567-e89b-12d3-a456-426614174000"
	d := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
	d.db.Run(t, "CREATE TABLE a (id UUID PRIMARY KEY, ip INET6)")
	d.Write("a.csv", "id,ip\n"+id+",2001:db8::1\n")
	d.run(0, words("a.csv --key id")...)
	if got := countsOf(d.run(0, words("a.csv --key id")...)); got != "read 1 unchanged 1" {
		t.Error(got)
	}
	d.run(0, "--from", d.db.URL, "--query", "SELECT * FROM a", "--table", "b")
	d.expect("SELECT * FROM b", id+"|2001:db8::1")
}

func TestCopiesKeepZerosAndEmptyMembers(t *testing.T) {
	t.Parallel()
	from := testkit.NewDatabase(t, testkit.AnyServer)
	from.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, zip INT(5) ZEROFILL, fee DECIMAL(5,2) ZEROFILL, "+
		"state ENUM('new'))",
		"INSERT IGNORE INTO t VALUES (1, 501, 1.5, 'new'), (2, 502, 2.5, 'no member')")
	eachDesk(t, func(t *testing.T, d *desk) {
		copyTo := func(status int, table string) {
			d.run(status, "--from", from.URL, "--query", "SELECT * FROM t", "--table", table)
		}
		d.db.Run(t, "CREATE TABLE texts (id INT, zip CHAR(5), fee VARCHAR(9), state VARCHAR(9))")
		copyTo(0, "texts")
		d.expect("SELECT * FROM texts ORDER BY id", "1|00501|001.50|new", "2|00502|002.50|")
		if testkit.IsMySQL(d.db.Kind) {
			copyTo(3, "created")
			d.expect("SELECT CONCAT(zip), CONCAT(fee), state FROM created", "00501|001.50|new")
		}
	})
}
