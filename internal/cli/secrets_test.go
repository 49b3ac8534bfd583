package cli

import (
	"strings"
	"testing"
)

func TestCommandLinesAreQuotedAndHideSecrets(t *testing.T) {
	for args, want := range map[string]string{
		"run|a b.txt|--set|x='y'":                   `run 'a b.txt' --set 'x='\''y'\'''`,
		"--db|mysql://app:s3 c@r/et@db:3306/shop":   `--db 'mysql://app:***@db:3306/shop'`,
		"--query|SELECT '\\n'\n\tFROM t":            `--query $'SELECT \'\\n\'\n\tFROM t'`,
		"--db=mysql://app@db/shop":                  `--db=mysql://app@db/shop`,
		"--nats|nats://s3cret@a:1,user:s3cret@b":    `--nats 'nats://***@a:1,***@b'`,
		"--nats-token=s3cret|--header|Key: s3cret":  `--nats-token='***' --header '***'`,
		"https://example.com/prices.csv?key=s3cret": `'https://example.com/prices.csv?***'`,
	} {
		if got := commandLine(strings.Split(args, "|")...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
