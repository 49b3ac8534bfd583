package testkit

import (
	"reflect"
	"testing"
)

func TestRowsAreTheStoredTextInOrder(t *testing.T) {
	EachDatabase(t, func(t *testing.T, db Database) {
		db.Run(t,
			"CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9), day DATE, at DATETIME)",
			"INSERT INTO t VALUES (1, 'é🙂', '2024-02-29', '2024-02-29 13:00:01'), (2, NULL, NULL, NULL)")
		want := [][]string{{"2", "NULL", "NULL", "NULL"}, {"1", "é🙂", "2024-02-29", "2024-02-29 13:00:01"}}
		if got := db.Rows(t, "SELECT * FROM t ORDER BY id DESC"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDatabaseIsDroppedAfterItsTest(t *testing.T) {
	var name string
	t.Run("owner", func(t *testing.T) { name = NewDatabase(t, AnyServer).Name })
	if left := NewDatabase(t, AnyServer).Rows(t, "SHOW DATABASES LIKE '"+name+"'"); left != nil {
		t.Errorf("%s is still there", name)
	}
}

func TestSharedServersCoverBothWaysOfLoading(t *testing.T) {
	for kind, want := range map[string]string{MySQL: "1", MySQLInsert: "0"} {
		if got := NewDatabase(t, kind).Value(t, "SELECT @@local_infile"); got != want {
			t.Errorf("%s: local_infile is %s, want %s", kind, got, want)
		}
	}
}
