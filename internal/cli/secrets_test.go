package cli

import (
	"fmt"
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

// Whatever else a password or a token holds, neither of its ends is shown.
func FuzzNoCharacterEndsASecretEarly(f *testing.F) {
	f.Add(`@/:% '"?#,`)
	f.Add("\n://\xff@tcp(")
	f.Fuzz(func(t *testing.T, middle string) {
		secret := "S3CRET" + middle + "S3CRET"
		for _, args := range [][]string{
			{"--db", "mysql://app:" + secret + "@db/shop"}, {"--from=mysql://app:" + secret + "@db/shop"}, {"app:" + secret + "@tcp(db)/shop"},
			{"--nats", "nats://" + secret + "@a"}, {"--nats", secret + "@a"},
			{"sftp://app:" + secret + "@a/b"}, {"https://app:" + secret + "@a/b?c=" + secret}, {"https://a/b?c=" + secret},
		} {
			word := args[len(args)-1]
			shown := commandLine(args...)
			if args[0] != "--nats" {
				shown += redact(fmt.Sprintf("%s: %[1]q", word), args...)
			}
			if strings.Contains(shown, "S3CRET") {
				t.Fatalf("%q shows as %s", args, shown)
			}
		}
	})
}
