package mysql

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/towline/towline/internal/db"
)

// A password arrives as it was typed, and no error or label shows it.
func FuzzPasswordInURL(f *testing.F) {
	f.Add("p@ss/w:rd?#", "db:3306/shop?tls=true")
	f.Add("100%", "[::1]/shop")
	f.Add("", "db:port/")
	f.Fuzz(func(t *testing.T, password, rest string) {
		const mark = "S3CR3T"
		// The options of TLS read files.
		if strings.Contains(rest, "@") || strings.Contains(db.Unescape(rest), mark) ||
			strings.Contains(db.Unescape(rest), "tls-") {
			return
		}
		config, err := parseURL("app:"+mark+strings.ReplaceAll(password, "%", "%25")+"@"+rest, false)
		if err != nil && strings.Contains(err.Error(), mark) {
			t.Fatal(err)
		}
		if err == nil && (config.User != "app" || config.Passwd != mark+password ||
			strings.Contains(config.Addr+config.DBName, mark)) {
			t.Fatalf("got %+v", config)
		}
	})
}

func FuzzParseType(f *testing.F) {
	f.Add("it's", `a\n,b) unsigned`)
	f.Add("decimal(99999999999999999999,", "varchar")
	catalog := strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)
	f.Fuzz(func(t *testing.T, a, b string) {
		if got := db.ParseType(a); got.Kind == "" {
			t.Fatalf("%q has no kind", a)
		}
		declared := "enum('" + catalog.Replace(a) + "','" + catalog.Replace(b) + "')"
		if got := db.ParseType(declared); !slices.Equal(got.Members, []string{a, b}) {
			t.Fatalf("%s has the members %q", declared, got.Members)
		}
	})
}

// Only a grant of TRIGGER on the table shows its triggers, whatever the names hold.
func FuzzGrants(f *testing.F) {
	f.Add("shop", "t")
	f.Add(`a\b`, "t")
	f.Add("a ON b", "x` TO TRIGGER, y")
	f.Fuzz(func(t *testing.T, schema, table string) {
		if db.CheckName(schema) != nil || db.CheckName(table) != nil || !utf8.ValidString(schema+table) {
			return
		}
		on := " ON " + syntax.Quote(schema) + "." + syntax.Quote(table) + " TO `app`@`%`"
		sees := func(privileges, table string) bool {
			return grantsTrigger([]string{"GRANT " + privileges + on}, schema, table, false)
		}
		if !sees("SELECT, TRIGGER", table) || sees("SELECT", table) || sees("TRIGGER", table+"x") {
			t.Fatal(on)
		}
	})
}
