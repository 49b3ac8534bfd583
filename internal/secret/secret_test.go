package secret

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

const token = "tK7q2Zp9Xw4mB8vR1nLc"

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Each case is a flag and its value, with [] around each secret.
var typed = [][2]string{
	{"db", "mysql://app:[shop]@db:3306/shop?tls=true"},
	{"db", "mysql://app:[s3 c@r/et]@db/shop"},
	{"db", "mysql://app@db/shop?password=[1]"},
	{"db", "app:[1]@tcp(db)/shop"},
	{"db", "mysql:host=h;password=[a b];dbname=shop"},
	{"db", "Server=h;Pwd=[x]"},
	{"nats", "nats://[abc]@a:1"},
	{"nats", "[user]:[s3/cr,et]@b"},
	{"nats", "nats://a:4222,nats://b:4222"},
	{"http-token", "[1]"},
	{"header", "Authorization: [Bearer abc]"},
	{"header", "X-Shop: [a$b]"},
	{"header", "[Bearer abc]"},
	{"header", "Accept: text/csv"},
	{"", "https://[abc]:x-oauth-basic@h/a.csv"},
	{"", "https://[ann]:[pw]@h/a.csv"},
	{"", "sftp://ann:[pw]@h/" + token + ".csv"},
	{"", "s3://lake/in/ann@shop.csv"},
	{"", "s3://id:[se/cret]@lake/a.csv"},
	{"", "https://h/a.csv;jsessionid=[A1]?date=2026-01-02&token=[t]&shop=[7]#[x]"},
	{"", "https://h/feed/[" + token + "]/a.csv"},
	{"", "https://h/[" + token + "].csv.gz"},
	{"", "https://h/[123e4567-e89b-12d3-a456-426614174000]/a.csv"},
	{"", "https://h/apikey/[abc123]/a.csv"},
	{"", "https://h/a?file=[" + token + "]"},
	{"", "https://h/a?format=csv&~3f2a9c01b7de"},
	{"", "https://h/b@2x.csv"},
	{"", "https://h/exports/20260102T103000Z/PriceListExport2026Q1-international_distributors.csv"},
	{"", "https:/h/a?key=[k]"},
	{"", "example.com/a.csv?token=[t]"},
	{"", "localhost:8080/[" + token + "]/a.csv"},
	{"", "[ann]:[pw]@example.com/a.csv"},
	{"", "[abc]@example.com/a.csv"},
	{"", "data/" + token + "/logo@2x.csv"},
	{"", `C:\data\a@b.csv`},
	{"arg", "bob@example.com"},
	{"set", "token=lower(password)"},
	{"map", "password=ns:item/@id"},
	{"query", "SELECT * FROM t WHERE token = 'a' AND password=b"},
	{"exec", "API_KEY=[a] STRIPE_KEY='[b c]' MAX_TOKENS=5 TOKEN_FILE=t SSH_KEY=~/id python3 score.py --key sku"},
	{"exec", `score --api-key [a] --token="[b]" --model all-MiniLM-L6-v2 [` + token + "]"},
	{"exec", `score '{"model": "small", "api_key": "[a]"}' "{\"token\":\"[b]\"}"`},
	{"exec", "sh -c 'PASSWORD=[a] score'"},
	{"exec", "curl -H 'X-Api-Key: [a]' -H 'Accept: text/csv' -u ann:[b] 'https://h/v1?key=[c]' | mysql -p[d] shop"},
	{"exec", "get http://[a]:[s3cret]@b @c"},
	{"exec", `API_KEY=$KEY TOKEN=${T} SECRET=$(cat f) curl -H "Authorization: Bearer $T" mysql://a:$PW@h/d`},
	{"exec", "python3 /tmp/" + token + "/score.py Llama-3-8B-Instruct-Q4_K_M"},
}

func TestAFlagIsShownWithoutItsSecrets(t *testing.T) {
	for _, c := range typed {
		value, want := "", ""
		for i, part := range strings.Split(strings.ReplaceAll(c[1], "]", "["), "[") {
			value += part
			want += []string{part, Stars}[i%2]
		}
		equal(t, MaskFlag(c[0], value), want)
		equal(t, MaskFlag(c[0], want), want)
		if c[0] != "http-token" && c[1] != "[Bearer abc]" { // those have no place to be known by
			equal(t, InFlag(c[0], value).Mask("no "+value+": here"), "no "+want+": here")
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	const message = "shop.products: line 1 of 12, in marketplace_2024 on 2026-01-02: " +
		`"https://h/p/` + token + `?id=1" is too long; write mysql://user:password@host, or mail:bob@example.com`
	for _, password := range []string{"shop", "1", "products", "2026-01-02", "marketplace_2024", "password"} {
		equal(t, InFlag("db", "mysql://app:"+password+"@db/marketplace_2024").Mask(message), message)
	}
	for name, value := range map[string]string{"SORT_KEY": "products", "PWD": "marketplace_2024", "TOKEN_FILE": token} {
		equal(t, InVariable(name, value).Mask(message), message)
	}
}

func TestAFolderIsNoHost(t *testing.T) {
	t.Chdir(t.TempDir())
	equal(t, MaskFlag("", "backup.old/"+token+"/*.csv"), "backup.old/***/*.csv")
	if err := os.Mkdir("backup.old", 0o700); err != nil {
		t.Fatal(err)
	}
	equal(t, MaskFlag("", "backup.old/"+token+"/*.csv"), "backup.old/"+token+"/*.csv")
}

func TestASecretIsKnownHoweverItIsRepeated(t *testing.T) {
	set := InFlag("", "https://ann:p%40ss%20w%22rd%2F7@h/a.csv")
	for _, spelled := range []string{
		`p@ss w"rd/7`, `P@SS W"RD/7`, `p@ss w\"rd/7`, "p%40ss+w%22rd%2f7", "p@ss%20w%22rd/7",
	} {
		equal(t, set.Mask("<"+spelled+">"), "<***>")
	}
	equal(t, set.Mask("Basic "+base64.StdEncoding.EncodeToString([]byte(`ann:p@ss w"rd/7`))), "Basic ***")
	equal(t, InFlag("header", "Cookie: a="+token+"; b=2").Mask("bad "+token[:9]+"…, "+token), "bad ***…, ***")
	equal(t, append(InFlag("token", "abc123def"), InFlag("token", "3def456")...).Mask("abc123def456"), "***")

	t.Setenv("OWN", "own-s3cret")
	equal(t, InFlag("exec", "API_KEY=${OWN} score").Mask("bad own-s3cret"), "bad ***")
	equal(t, InVariable("HTTP_PROXY", "http://a:s3cret@h").Mask("bad s3cret"), "bad ***")
}

func TestAMessageGivesSomeSecretsAway(t *testing.T) {
	equal(t, Mask(`get "redis://:pw@h/0", http://h/a;jsessionid=1?api_key=2: Bearer `+token+" secret="+token),
		`get "redis://:***@h/0", http://h/a;jsessionid=***?api_key=***: Bearer *** secret=***`)
	const stored = `h.io/` + token + `/a.csv:7: --exec "API_KEY=\"k3y-k3y\" score" printed k3y-k3y`
	equal(t, InStored(stored).Mask(stored), `h.io/***/a.csv:7: --exec "API_KEY=\"***\" score" printed ***`)
}

func TestARecordLosesOnlyWhatIsCertain(t *testing.T) {
	set := InFlag("", "https://h/"+token+"/a.csv?token=s3cret&shop=1")
	const data = token + ",https://h/" + token + "/b.jpg?shop=1&sig=2,"
	equal(t, set.MaskRecord(data+"s3cret,/"+token+"/a.csv"), data+"***,/***/a.csv")
}

func TestARecordThatRepeatsARequestLosesItsSecrets(t *testing.T) {
	set := append(InFlag("", "https://ann:pw@h/a.csv?shop=a1b2c3d4"), InFlag("header", "X-Key: k3y-k3y")...)
	equal(t, set.MaskRecord("/a.csv?shop=a1b2c3d4,k3y-k3y,YW5uOnB3"), "/a.csv?shop=***,***,***")
}

func TestAPlaceholderIsASecretByItsNameFormOrPlace(t *testing.T) {
	for _, c := range [][4]string{
		{"https://H/feed/", "${ACME}", "abcd", "https://H/feed/${ACME} abcd"},
		{"https://h/feed/", "${ACME}", "s3cret", "https://h/feed/${ACME} ${ACME}"},
		{"https://h/a?b=1&file=", "${ACME}", "abcd", "https://h/a?b=1&file=${ACME} abcd"},
		{"https://h/", "${DATE}", "2026-01-02", "https://h/2026-01-02 2026-01-02"},
		{"https://h/", "${SHOP}", "17", "https://h/17 17"},
		{"https://h/", "${row.shop}", "acme24", "https://h/acme24 acme24"},
		{"https://h/", "${row.token}", "acme24", "https://h/${row.token} ${row.token}"},
		{"https://", "${HOST}", "h1.example.com", "https://h1.example.com h1.example.com"},
		{"", "${TABLE}", "prices_2026", "prices_2026 prices_2026"},
		{"", "${DB_PASSWORD}", "shop", "shop shop"},
		{"/data/", "${X}", token, "/data/${X} ${X}"},
	} {
		isColumn := strings.HasPrefix(c[1], "${row.")
		set := InPlaceholder(Placeholder{Before: c[0], Written: c[1], Value: c[2], Data: isColumn})
		equal(t, set.Mask(c[0]+c[2]+" "+c[2]), c[3])
	}
}

func TestGeneratedTokensAreRecognised(t *testing.T) {
	const letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []struct{ alphabet, length int }{{16, 16}, {16, 32}, {36, 20}, {62, 20}, {62, 32}, {64, 43}} {
		missed := 0
		for range 1000 {
			text := make([]byte, kind.length)
			for i := range text {
				text[i] = letters[random.IntN(kind.alphabet)]
			}
			if !hasToken(string(text)) {
				missed++
			}
		}
		if missed > 10 {
			t.Errorf("%+v: missed %d of 1000", kind, missed)
		}
	}
}

func TestOutletsMaskWhatIsHeld(t *testing.T) {
	type report struct {
		Notes []string
		Text  []byte
		Inner *report
		Names map[int]string
	}
	release := Hold(InFlag("token", `s3"cret`))
	original := report{
		Notes: []string{`s3"cret`}, Inner: &report{Text: []byte(`s3"cret`)}, Names: map[int]string{1: `s3"cret`},
	}
	masked := MaskAll(original)
	equal(t, masked.Notes[0]+string(masked.Inner.Text)+masked.Names[1], "*********")
	equal(t, original.Notes[0]+string(original.Inner.Text)+original.Names[1], strings.Repeat(`s3"cret`, 3))

	var log strings.Builder
	fmt.Fprintf(JSONWriter{Out: &log}, `{"n":1,"message":%q}`, fmt.Sprintf("bad %q", `s3"cret`))
	equal(t, log.String(), `{"n":1,"message":"bad \"***\""}`)

	sent := Within(`a/s3"cret`)
	release()
	equal(t, Mask(`s3"cret`)+sent.Mask(` s3"cret`), `s3"cret ***`)
}

// Whatever else a password or a token holds, neither of its ends is shown.
func FuzzNoCharacterEndsASecretEarly(f *testing.F) {
	f.Add(`@/:% '"?#,`)
	f.Add("\n://\xff@tcp(")
	f.Fuzz(func(t *testing.T, middle string) {
		secret := "S3CRET" + middle + "S3CRET"
		parameter := strings.ReplaceAll(secret, "=", "") // or it would name the next one
		for _, c := range [][2]string{
			{"db", "mysql://app:" + secret + "@db/shop"}, {"", "app:" + secret + "@tcp(db)/shop"},
			{"nats", "nats://" + secret + "@a"}, {"nats", secret + "@a"},
			{"token", secret}, {"header", "X-Key: " + secret},
			{"", "sftp://app:" + secret + "@a/b"}, {"", "https://app:" + secret + "@a/b?c=" + parameter},
			{"", "https://a/b?c=" + parameter},
		} {
			shown := MaskFlag(c[0], c[1]) + InFlag(c[0], c[1]).Mask(fmt.Sprintf(" %s: %[1]q", c[1]))
			if strings.Contains(shown, "S3CRET") {
				t.Fatalf("%q shows as %s", c, shown)
			}
		}
	})
}

// Text of any form can be searched, and a held token leaves no trace in it.
func FuzzHeldTokenIsMaskedInAnyText(f *testing.F) {
	f.Add(`curl -u a:b -H 'X-Key: `, `' https://a@b/c;d=e?f=g#h`)
	f.Add(`PWD=x; sh -c "A_TOKEN=`, `" {"secret": "\xff`)
	f.Fuzz(func(t *testing.T, before, after string) {
		const token = "S3CRET9f8e7d6c5b4a"
		text, held := before+token+after, InFlag("token", token)
		for _, flag := range []string{"", "exec", "header", "nats", "var", "query", "on_failure"} {
			held = append(held, InFlag(flag, text)...)
			MaskFlag(flag, text)
		}
		held = append(held, InStored(text)...)
		held = append(held, InVariable(before, after)...)
		held = append(held, InPlaceholder(Placeholder{Written: "${A}", Value: token, Before: before, After: after})...)
		if shown := held.Mask(text) + held.MaskRecord(text); strings.Contains(shown, token) {
			t.Fatalf("%q shows as %q", text, shown)
		}
	})
}
