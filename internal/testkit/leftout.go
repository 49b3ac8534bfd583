package testkit

import (
	"os"
	"slices"
	"strings"
)

// leftOut holds the kinds of server and the programs that scripts/test found no way to install.
var leftOut = strings.Fields(os.Getenv("TOWLINE_TEST_LEFT_OUT"))

// AnyServer is the kind of database for a test that needs a server, and nothing of one make.
var AnyServer = func() string {
	if slices.Contains(leftOut, MySQL) {
		return MariaDB
	}
	return MySQL
}()

// Need skips a test if a kind of server, or a program, was left out of this run. One that is merely
// missing fails the test where it is used.
func Need(t TB, name string) {
	t.Helper()
	if !slices.Contains(leftOut, name) {
		return
	}
	if test, ok := t.(interface{ Skipf(string, ...any) }); ok {
		test.Skipf("%s comes through conda, and was left out", name)
	}
	t.Fatalf("testkit: %s comes through conda, and was left out", name)
}
