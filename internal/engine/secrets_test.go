package engine

import (
	"strings"
	"testing"
)

func TestCommandLinesAreQuotedAndMasked(t *testing.T) {
	for args, want := range map[string]string{
		"run|a b.txt|--set|x='y'":                   `run 'a b.txt' --set 'x='\''y'\'''`,
		"--db|mysql://app:s3 c@r/et@db:3306/shop":   `--db 'mysql://app:***@db:3306/shop'`,
		"--query|SELECT '\\n'\n\tFROM t":            `--query $'SELECT \'\\n\'\n\tFROM t'`,
		"--db=mysql://app@db/shop":                  `--db=mysql://app@db/shop`,
		"--nats|nats://s3cret@a:1,user:s3cret@b":    `--nats 'nats://***:***@b'`,
		"--exec|API_KEY='a b' score":                `--exec 'API_KEY='\''***'\'' score'`,
		"--nats-token=1|a.csv|--header|Key: s3cret": `--nats-token='***' a.csv --header 'Key: ***'`,
		"--json|example.com/prices.csv?key=s3cret":  `--json 'example.com/prices.csv?key=***'`,
	} {
		if got := CommandLine(strings.Split(args, "|")...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
