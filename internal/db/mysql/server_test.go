package mysql

import "testing"

func TestAnOldServerIsRefused(t *testing.T) {
	for mariaDB, versions := range map[bool]map[string]bool{
		false: {"5.7.44-log": true, "8.0.22": true, "8.0.23": false, "9.1.0": false, "8.0.custom": false},
		true:  {"10.5.27-MariaDB": true, "10.6.0-MariaDB": false, "10.11.6-MariaDB-0+deb12u1": false},
	} {
		for version, old := range versions {
			if err := (&server{mariaDB: mariaDB, version: version}).tooOld(); (err != nil) != old {
				t.Errorf("%s: %v", version, err)
			}
		}
	}
}
