package test

import (
	"fmt"
	"testing"
)

func TestAFieldHasOneCurrency(t *testing.T) {
	const money, other = "DECIMAL(8,2)", "is in another currency than this field's, "
	const answers = `--exec "sed -u 's/.*/{\"id\":1,\"cost\":\"EUR 5.25\"}/'" --map v=cost`
	late := fileLoad{
		name: "late", setup: tableOf("id INT PRIMARY KEY, v " + money), args: "a.csv", status: 3,
		files: list("a.csv",
			"id;v\n"+series(3000, "#;1\n")+"-1;£1.25\n"+series(6000, "9#0000;1\n")+"-2;€2.25\n-3;EUR 3.25\n"),
		query: "SELECT * FROM @t WHERE id < 0 ORDER BY id", rows: list("-3|3.25",
			"-2|2.25"), rejects: list(other + "EUR"),
	}
	tryLoads(t, []fileLoad{
		valueLoad("three", money, list("$5.25", "EUR 5.25", "300 JPY"), list("5.25"), other+"USD", other+"USD"),
		valueLoad("the most frequent", money, list("£1.25", "$2.25", "3.25 usd", "4.25"), list("2.25", "3.25", "4.25"),
			"2: v "),
		valueLoad("as stated", money, list("USD 1.25", "$2.25", "CAD 3.25"), list("2.25", "3.25"),
			"2: v ").with("--currency cad"),
		valueLoad("any", money, list("$5.25", "EUR 5.25"), list("5.25", "5.25")).with("--currency any"),
		valueLoad("computed", money, list("$5.25", "EUR 5.25"), list("6.25"), other).with("--set 'v=v+1'"),
		valueLoad("answered", money, list("1"), nil).with(answers).stops("--currency", "JSON number").on(onSQLite),
		valueLoad("answered as stated", money, list("1"), list("5.25")).with(answers + " --currency €").on(onSQLite),
		late,
	})
}

func TestAResumeKeepsTheCurrency(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE a (id INT, v DECIMAL(8,2))", "CREATE TABLE b (id INT, v DECIMAL(8,2))")
		d.Write("a.csv", "id;v\n1;$1.25\n")
		d.run(0, "a.csv")
		d.Write("a.csv", "id;v\n1;$1.25\n2;€2.25\n3;€3.25\n4;$4.25\n")
		d.run(3, "a.csv")
		d.expect("SELECT v FROM a ORDER BY id", "1.25", "4.25")

		// The first records after the watermark do not decide what the source's first records left open.
		start := "id;v\n" + series(3000, "#;1\n")
		d.Write("b.csv", start)
		d.run(0, "b.csv")
		d.Write("b.csv", start+"-1;£1.25\n"+series(3000, "#;1\n")+"-2;€2.25\n-3;€3.25\n")
		d.run(3, "b.csv")
		d.expect("SELECT v FROM b WHERE id < 0 ORDER BY id", "3.25", "2.25")
	})
}

func TestAPointThatMayGroupThousands(t *testing.T) {
	const price, weight = "DECIMAL(12,2)", "DECIMAL(8,3)"
	beside := func(name, declared, content, row string) fileLoad {
		return fileLoad{name: name, setup: tableOf("v " + declared), files: list("a.csv", content), args: "a.csv",
			rows: list(row)}
	}
	tryLoads(t, []fileLoad{
		valueLoad("dong", price, list("15.000 ₫", "20.000 ₫"), nil).stops("--decimal"),
		valueLoad("euros", weight, list("1.299 €", "2.499 €"), nil).stops("--decimal"),
		valueLoad("pesos as stated", "INT", list("$ 15.990"), list("15990")).with("--decimal ,"),
		valueLoad("whole numbers", "INT", list("1.000", "2.000"), nil).stops("--decimal"),
		valueLoad("whole numbers as stated", "INT", list("1.000", "2.000"), list("1", "2")).with("--decimal ."),
		valueLoad("too few decimals", price, list("15.990"), nil).stops("--decimal"),
		valueLoad("weights between semicolons", weight, list("1.299", "2.125"), nil).stops("--decimal"),
		beside("weights between commas", weight, "v,name\n1.299,a\n", "1.299"),
		beside("whole numbers beside a price", "INT", "v;price\n2.000;12.50\n", "2"),
		beside("fuel beside its total", weight, "v;total\n$3.499;$41.25\n", "3.499"),
	})
}

func TestTwoDigitYears(t *testing.T) {
	born := list("16/07/35", "16/07/68", "16/07/05")
	tryLoads(t, []fileLoad{
		valueLoad("far ahead", "DATE", born, nil).stops(`a.csv:2: v "16/07/35"`, "--years-from"),
		valueLoad("as stated", "DATE", born, list("1935-07-16", "1968-07-16", "2005-07-16")).with("--years-from 1930"),
		valueLoad("near", "DATE", list("16/07/30", "16/07/75"), list("2030-07-16", "1975-07-16")),
		valueLoad("into text", "VARCHAR(8)", born, born),
		{name: "a new table", files: list("a.csv", "born\n16/07/68\n"), args: "a.csv", rows: list("16/07/68")},
		{name: "a new table as stated", files: list("a.csv", "born\n16/07/68\n"), args: "a.csv --years-from 1930",
			rows: list("1968-07-16")},
	})
}

func TestAnotherCenturyDoesNotResume(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE a (id INT PRIMARY KEY, born DATE)")
	d.Write("a.csv", "id,born\n1,16/07/35\n")
	d.run(0, "a.csv")
	d.Write("a.csv", "id,born\n1,16/07/35\n2,16/07/68\n")
	d.refuse(1, words("a.csv"), "--years-from")
	d.refuse(1, words("a.csv --years-from 1930"), "--restart")
	for _, flag := range list("--years-from 30", "--currency gold") {
		d.refuse(2, words("a.csv "+flag), words(flag)[0])
	}
}

func TestCodesDoNotBecomeDates(t *testing.T) {
	var loads []fileLoad
	for i, values := range [][]string{{"2210-11-3", "2210-11-4"}, {"2010.10.12", "3001.10.12"},
		{"12/14/16", "8/10/12"}} {
		loads = append(loads, fileLoad{
			name: fmt.Sprint(i), files: list("a.csv",
				"v\n"+values[0]+"\n"+values[1]+"\n"), args: "a.csv --key v", rows: values,
		})
	}
	tryLoads(t, loads)
}
