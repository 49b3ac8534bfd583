package remote

import (
	"strings"
	"testing"
)

func TestIs(t *testing.T) {
	for name, want := range map[string]bool{
		"http://a/b": true, "HTTPS://a": true, "sftp://u@a/b": true,
		"-": false, "http.csv": false, `C:\http://x`: false, "gs://a/b": true,
	} {
		if Is(name) != want {
			t.Errorf("Is(%q) = %v", name, !want)
		}
	}
}

func TestNameHoldsNoSecret(t *testing.T) {
	for _, address := range []string{
		"https://ann:SECRET@example.com/a.csv", "sftp://ann:SECRET@example.com/a.csv",
		"https://SECRET@example.com/a.csv", "https://SECRET:x@example.com/a.csv",
		"https://SECRET0123456789abcdef:x-oauth-basic@example.com/a.csv",
		"https://example.com/a?token=SECRET", "https://example.com/a?u=ann&p=SECRET", "https://example.com/a?SECRET",
		"https://example.com/a?format=csv;pw=SECRET", "https://example.com/a#SECRET",
		"https://ann:SECRET/x@example.com/a", "https://ann:12/SECRET@example.com/a",
		"https://ann:#SECRET@example.com/a",
		"sftp://ann:a@SECRET/b@example.com/a", "https://ann:SECRET%zz@example.com/a",
	} {
		if name := Name(address); strings.Contains(strings.ToUpper(name), "SECRET") {
			t.Errorf("Name(%q) = %q", address, name)
		}
	}
}

func TestNameTellsSourcesApartButNotTokens(t *testing.T) {
	sources := [][]string{
		{"https://example.com/a.csv", "https://EXAMPLE.com/a.csv?token=1", "https://example.com/a.csv?api_key=2#top",
			"https://example.com/a.csv?X-Amz-Date=1&X-Amz-Signature=2", "https://example.com/a.csv?sv=1&se=2&sig=3",
			"https://example.com/a.csv?key=0123456789abcdef0123"},
		{"https://ann:one@example.com/a.csv", "https://ann:two@example.com/a.csv"},
		{"https://bob:one@example.com/a.csv"},
		{"https://example.com/a.csv?day=1&token=1", "https://example.com/a.csv?token=2&day=1"},
		{"https://example.com/a.csv?day=2"},
		{"https://example.com/a.csv?shop=1&area=5&token=1", "https://example.com/a.csv?area=5&shop=1"},
		{"https://example.com/a.csv?shop=2&area=5"},
		{"https://example.com/a.csv?key=exports/2026/first.csv"},
		{"https://example.com/a.csv?key=exports/2026/second.csv"},
		{"sftp://ann@example.com/a.csv", "sftp://ann:one@example.com/a.csv"},
	}
	seen := map[string]bool{}
	for _, same := range sources {
		name := Name(same[0])
		if seen[name] {
			t.Errorf("%q is the name of two sources", name)
		}
		seen[name] = true
		for _, address := range same[1:] {
			if Name(address) != name {
				t.Errorf("Name(%q) = %q, want %q", address, Name(address), name)
			}
		}
	}
	if name := Name("https://example.com/a.csv?token=1&day=1"); name != "https://example.com/a.csv?day=1" {
		t.Errorf("got %q", name)
	}
}

// FuzzName checks that a password stays out of the name, whatever is around it and however badly
// it is escaped.
func FuzzName(f *testing.F) {
	f.Add("user", "a/b?c#d@e%", "files.example.com/prices.csv?date=1")
	f.Add("first.last", "12/", "example.com/a")
	f.Add("user", "p@ss.x/", "example.com/a")
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		const secret = "zq7secret"
		if strings.ContainsAny(user, "/?#") || strings.Contains(strings.ToLower(user+rest), secret) {
			return
		}
		if name := Name("https://" + user + ":" + password + secret + "@" + rest); strings.Contains(name, secret) {
			t.Errorf("the name is %s", name)
		}
	})
}
