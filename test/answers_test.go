package test

import "testing"

// PHP's number_format and Python's Decimal both give numbers as strings.
func TestProgramsOwnNumberHasADecimalPoint(t *testing.T) {
	answers := func(name, file, content, answer string, rows ...string) fileLoad {
		return fileLoad{
			name: name, only: onSQLite, setup: tableOf("v DECIMAL(9,3), w DECIMAL(9,3)"), files: list(file, content),
			args: file + ` --exec "sed -u 's/.*/` + answer + `/'"`, rows: rows,
		}
	}
	const own = `{\"v\":\"12.500\",\"w\":1}`
	tryLoads(t, []fileLoad{
		answers("computed", "a.csv", "id,cost\n1,10\n2,10\n", own, "12.5|1", "12.5|1"),
		answers("under a field's name", "a.csv", "id,v\n1,10\n", own, "12.5|1"),
		answers("in two rows", "a.txt", "x\n", `[{\"v\":1,\"w\":1},`+own+`]`, "1|1", "12.5|1"),
		answers("seen by --set", "a.txt", "x\n", own, "12.5|25").with("--set w=v*2"),
		answers("cut from the record", "a.txt", "Preis: 12.500 EUR\n", own).stops("--decimal"),
		answers("beside one that is", "a.txt", "2.000 Stück\n",
			`{\"v\":\"12.500\",\"w\":\"2.000\"}`).stops("--decimal"),
		answers("beside decimal commas", "a.csv", "id;cost\n1;2,5\n", own).stops("--decimal"),
	})
}
