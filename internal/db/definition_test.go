package db

import (
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestADefinitionChangesWithItsTableAlone(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE other (id INT PRIMARY KEY)")
		db := open(t, Options{URL: d.URL})
		read := func() []Definition {
			definitions, err := db.Definitions(t.Context(), []Name{{Table: "other"}, {Table: "t"}})
			if err != nil {
				t.Fatal(err)
			}
			return definitions
		}
		changes := []string{"CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(6,2))", "ALTER TABLE t ADD note TEXT", "CREATE UNIQUE INDEX v ON t (v)"}
		if db.IsSQLite() {
			changes = append(changes, "CREATE TRIGGER noted AFTER INSERT ON t BEGIN SELECT 1; END")
		} else {
			changes = append(changes, "CREATE TRIGGER noted BEFORE INSERT ON t FOR EACH ROW SET NEW.note = 'x'", "ALTER TABLE t MODIFY v DECIMAL(6,1)",
				"ALTER TABLE t MODIFY note TEXT CHARACTER SET latin1", "ALTER TABLE t ADD CHECK (v > 0)", "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES other (id)")
		}
		before := read()
		if before[0] == 0 || before[1] != 0 {
			t.Fatalf("got %v for a table and a missing one", before)
		}
		for _, change := range changes {
			d.Run(t, change)
			after := read()
			if after[0] != before[0] || after[1] == before[1] {
				t.Fatalf("%s: from %v to %v", change, before, after)
			}
			before = after
		}
		d.Run(t, "INSERT INTO other VALUES (1)")
		if after := read(); after[0] != before[0] {
			t.Fatal("a row changed its table's definition")
		}
	})
}
