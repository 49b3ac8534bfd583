package cli

import (
	"strings"
	"testing"
)

func TestCommandLinesAreQuotedAndHideSecrets(t *testing.T) {
	for args, want := range map[string]string{
		"run|a b.txt|--set|x='y'":                      `run 'a b.txt' --set 'x='\''y'\'''`,
		"--db|mysql://app:s3 c@r/et@db:3306/shop":      `--db 'mysql://app:***@db:3306/shop'`,
		"--query|SELECT '\\n'\n\tFROM t":               `--query $'SELECT \'\\n\'\n\tFROM t'`,
		"--db=mysql://app@db/shop":                     `--db=mysql://app@db/shop`,
		"--nats|nats://s3cret@a:1,user:s3cret@b":       `--nats 'nats://***@b'`,
		"--nats|user:s3/cr,et@b":                       `--nats '***@b'`,
		"https://s3cret@a/b@2x.csv|https://a/b@2x.csv": `'https://***@2x.csv' https://a/b@2x.csv`,
		"https://a:80/?key=s3@cret":                    `'https://***'`,
		"--exec|get http://a:s3cret@b @c":              `--exec 'get http://***@b @c'`,
		"--nats-token=s3cret|--header|Key: s3cret":     `--nats-token='***' --header '***'`,
		"https://example.com/prices.csv?key=s3cret":    `'https://example.com/prices.csv?***'`,
	} {
		if got := commandLine(strings.Split(args, "|")...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
