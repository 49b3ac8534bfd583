package db

import "testing"

func TestAnOldServerIsRefused(t *testing.T) {
	for flavor, versions := range map[Flavor]map[string]bool{
		MySQL:   {"5.7.44-log": true, "8.0.22": true, "8.0.23": false, "9.1.0": false, "8.0.custom": false},
		MariaDB: {"10.5.27-MariaDB": true, "10.6.0-MariaDB": false, "10.11.6-MariaDB-0+deb12u1": false},
	} {
		for version, old := range versions {
			if err := (Server{Flavor: flavor, Version: version}).tooOld(); (err != nil) != old {
				t.Errorf("%s: %v", version, err)
			}
		}
	}
}
