package mysql

import (
	"strings"
	"testing"
)

func TestGrantsTrigger(t *testing.T) {
	for grants, want := range map[string]bool{
		"GRANT SELECT, TRIGGER ON *.* TO `u`@`%`":                                    true,
		"GRANT ALL PRIVILEGES ON `my\\_shop`.* TO `u`@`%`":                           true,
		"GRANT TRIGGER ON `my\\_%`.* TO `u`@`%`":                                     true,
		"GRANT TRIGGER ON `my_shop`.`t` TO `u`@`%`":                                  true,
		"GRANT TRIGGER ON `my_shop`.`other` TO `u`@`%`":                              false,
		"GRANT TRIGGER ON `my`.* TO `u`@`%`;GRANT `TRIGGER`@`%` TO `u`@`%`":          false,
		"GRANT SELECT (`a`, `TRIGGER`, `b`) ON `my_shop`.`t` TO `u`@`%`":             false,
		"GRANT TRIGGER ON `m%`.* TO `u`@`%`;GRANT SELECT ON `my_shop`.* TO `u`@`%`":  false,
		"GRANT TRIGGER ON *.* TO `u`@`%`;REVOKE TRIGGER ON `my_shop`.* FROM `u`@`%`": false,
	} {
		if got := grantsTrigger(strings.Split(grants, ";"), "my_shop", "t", false); got != want {
			t.Errorf("%s: got %v", grants, got)
		}
	}
}
