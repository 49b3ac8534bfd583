package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// repeatedHour is when Berlin's clocks went back in 2025: the hours before and after it both read 02:00 to 03:00.
var repeatedHour = time.Date(2025, 10, 26, 1, 0, 0, 0, time.UTC)

// instants returns 12,000 times around the repeated hour, and the first and last that a TIMESTAMP holds, in order.
func instants() []string {
	all := []string{"1970-01-01 00:00:01.000"}
	for i := -6000; i < 6000; i++ {
		all = append(all, repeatedHour.Add(time.Duration(i)*750*time.Millisecond).Format("2006-01-02 15:04:05.000"))
	}
	return append(all, "2038-01-19 03:14:07.000")
}

func TestTheServersTimeZoneGovernsAndInstantsStayExact(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{testkit.MySQL, testkit.MySQLInsert, testkit.MariaDB} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := testkit.StartServer(t, kind, "--skip-log-bin")
			server.LoadZone(t, "Europe/Berlin")
			for _, zone := range []string{"Europe/Berlin", "+09:00"} {
				server.Root.Run(t, "SET GLOBAL time_zone = '"+zone+"'")
				for name, check := range map[string]func(*desk, string){
					"files": checkFilesInZone, "queries": checkQueriesInZone, "live": checkLiveInZone,
				} {
					t.Run(zone+"/"+name, func(t *testing.T) { check(newDesk(t, server.NewDatabase(t)), zone) })
				}
			}
		})
	}
}

// isNowIn is the condition that a column holds about the present, in a zone. The tests' own sessions are in UTC.
func isNowIn(zone, column string) string {
	return fmt.Sprintf("ABS(TIMESTAMPDIFF(MINUTE, %s, CONVERT_TZ(NOW(), '+00:00', '%s'))) < 20", column, zone)
}

func checkFilesInZone(d *desk, zone string) {
	d.db.Run(d.t,
		`CREATE TABLE ticks (at TIMESTAMP(3) NOT NULL PRIMARY KEY, copy TIMESTAMP(3) NULL, plain DATETIME(3),
			made DATETIME DEFAULT CURRENT_TIMESTAMP, changed DATETIME ON UPDATE CURRENT_TIMESTAMP)`,
		"CREATE TABLE notes (id INT PRIMARY KEY, fired DATETIME, winter DATETIME, summer DATETIME)",
		`CREATE TRIGGER stamp BEFORE INSERT ON notes FOR EACH ROW
			SET NEW.fired = NOW(), NEW.winter = FROM_UNIXTIME(1735689600), NEW.summer = FROM_UNIXTIME(1751328000)`)
	write := func(all []string, copied func(at string) string) {
		text := []string{"at,copy,plain"}
		for _, at := range all {
			text = append(text, at+","+copied(at)+","+at)
		}
		d.Write("ticks.csv", strings.Join(text, "\n")+"\n")
	}
	all := instants()
	write(all, func(string) string { return "2025-10-26T02:30:00+01:00" })
	d.run(0, words("ticks.csv --key at")...)
	d.expect("SELECT at FROM ticks WHERE at = plain AND copy = '2025-10-26 01:30:00' AND "+
		isNowIn(zone, "made")+" ORDER BY at", all...)

	write(all, func(at string) string { return at })
	d.run(0, words("ticks.csv --key at")...)
	d.expect("SELECT at FROM ticks WHERE at = copy AND "+isNowIn(zone, "changed")+
		" OR at = '2025-10-26 01:30:00' ORDER BY at", all...)

	kept := slices.Delete(slices.Clone(all), 7000, 7010) // in the second of the two hours
	write(kept, func(at string) string { return at })
	if r := d.run(0, words("ticks.csv --key at --mode sync")...); r.Written != 0 || r.Deleted != 10 {
		d.t.Fatalf("the sync: %+v", r)
	}
	d.expect("SELECT at FROM ticks ORDER BY at", kept...)

	d.Write("notes.csv", "id\n1\n")
	d.run(0, "notes.csv")
	d.expect(fmt.Sprintf(`SELECT %s, winter = CONVERT_TZ('2025-01-01', '+00:00', '%[2]s'),
		summer = CONVERT_TZ('2025-07-01', '+00:00', '%[2]s') FROM notes`, isNowIn(zone, "fired"), zone), "1|1|1")
	d.expect("SELECT MAX(ABS(updated / 1000 - UNIX_TIMESTAMP())) < 1200 FROM towline_runs", "1")

	d.db.Run(d.t, `CREATE TABLE weights (at TIMESTAMP NOT NULL, file VARCHAR(99), line BIGINT, weight BIGINT,
		PRIMARY KEY (at, file, line))`)
	d.Write("lines.txt", "a\nb\n")
	for _, at := range []string{"00:30:00", "01:30:00", "01:30:00", "00:30:00"} {
		d.run(0, "lines.txt", "--restart", "--scope", "at=2025-10-26 "+at)
	}
	d.expect("SELECT at, COUNT(*) FROM weights GROUP BY at ORDER BY at", "2025-10-26 00:30:00|2",
		"2025-10-26 01:30:00|2")
}

func checkQueriesInZone(d *desk, zone string) {
	all := instants()
	d.db.Run(d.t,
		"CREATE TABLE ticks (at TIMESTAMP(3) NOT NULL PRIMARY KEY)",
		"INSERT INTO ticks VALUES ('"+strings.Join(all, "'), ('")+"')",
		"CREATE VIEW seen AS SELECT at FROM ticks")
	query := func(table string, args ...string) {
		d.run(0, slices.Concat([]string{"--from", d.db.URL, "--table", table, "--query"}, args)...)
	}
	query("paged", "SELECT at, NOW() AS asked FROM ticks")
	d.expect("SELECT at FROM paged WHERE "+isNowIn(zone, "asked")+" ORDER BY at", all...)
	query("whole", "SELECT at FROM seen ORDER BY at DESC")
	d.expect("SELECT at FROM whole ORDER BY at", all...)

	// A time that is computed from the clock or from a TIMESTAMP fills a TIMESTAMP as the instant that it is.
	d.db.Run(d.t, `CREATE TABLE computed (seen TIMESTAMP NULL, stamp TIMESTAMP NULL, utc TIMESTAMP NULL,
		plain TIMESTAMP NULL, later TIMESTAMP NULL)`)
	query("computed", `SELECT NOW() seen, CURRENT_TIMESTAMP AS stamp, UTC_TIMESTAMP() AS utc,
		CAST('2025-01-01' AS DATETIME) AS plain, DATE_ADD(at, INTERVAL 1 HOUR) AS soon
		FROM ticks WHERE UNIX_TIMESTAMP(at) = 1761438600`, "--map", "later=soon")
	d.expect("SELECT plain, later FROM computed WHERE "+isNowIn("+00:00", "seen")+" AND stamp = seen AND utc = seen",
		"2025-01-01 00:00:00|2025-10-26 01:30:00")

	const halves = "SELECT at FROM ticks WHERE MINUTE(at) = 30 AND SECOND(at) = 0 AND MICROSECOND(at) = 0"
	query("halves", halves, "--each", "SELECT UNIX_TIMESTAMP(?) AS seconds")
	d.expect("SELECT ROUND(seconds) FROM halves ORDER BY 1", "1761438600", "1761442200")

	if zone != "+09:00" {
		d.run(2, "--from", d.db.URL, "--table", "hours", "--query", "SELECT at, HOUR(at) AS h FROM ticks")
	}
	query("hours", "SELECT at, HOUR(CONVERT_TZ(at, @@time_zone, @@global.time_zone)) AS h FROM ticks")
	d.expect("SELECT MIN(h = HOUR(CONVERT_TZ(at, '+00:00', '"+zone+"'))) FROM hours", "1")

	// A result without a TIMESTAMP has the whole zone, and not only its current offset.
	query("seasons", "SELECT FROM_UNIXTIME(1735689600) AS winter, FROM_UNIXTIME(1751328000) AS summer")
	d.expect(fmt.Sprintf(`SELECT winter = CONVERT_TZ('2025-01-01', '+00:00', '%s'),
		summer = CONVERT_TZ('2025-07-01', '+00:00', '%[1]s') FROM seasons`, zone), "1|1")
}

func checkLiveInZone(d *desk, zone string) {
	d.db.Run(d.t, `CREATE TABLE stock (id INT PRIMARY KEY, n INT, at TIMESTAMP NOT NULL DEFAULT '2000-01-01',
		made DATETIME DEFAULT CURRENT_TIMESTAMP)`)
	w := d.startLive("--table stock --version-column at --columns id,n,at")
	w.commit(`{"id":1,"n":1,"at":"2025-10-26 00:50:00"}`)
	w.commit(`{"id":1,"n":2,"at":"2025-10-26 01:10:00"}`)
	w.commit(`{"id":1,"n":3,"at":"2025-10-26 00:55:00"}`)
	d.expect("SELECT n, at, "+isNowIn(zone, "made")+" FROM stock", "2|2025-10-26 01:10:00|1")
}
