//go:build unix

package remote

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func TestS3(t *testing.T) {
	s := testkit.StartS3(t)
	for name, value := range s.Env() {
		t.Setenv(name, value)
	}
	s.Put(t, "a.csv", file)
	object := func(key string) File {
		return must(find(t.Context(), "s3://lake/"+key, job.Remote{}, isDotted, eager))[0]
	}

	t.Run("globs", func(t *testing.T) {
		for _, name := range tree {
			s.Put(t, "tree/"+name, []byte(name))
		}
		s.Put(t, "tree/out/day=1/", nil)
		checkGlobs(t, func(pattern string) string { return "s3://lake/tree/" + pattern })
	})
	t.Run("ranges", func(t *testing.T) {
		f, part := object("a.csv"), make([]byte, 100)
		for _, offset := range []int{0, 12345, len(file) - 100, len(file) - 1, len(file)} {
			want := file[offset:min(offset+100, len(file))]
			n, err := f.ReadAt(t.Context(), part, int64(offset))
			if !bytes.Equal(part[:n], want) || (err == nil) != (n == len(part)) || err != nil &&
				!errors.Is(err, io.EOF) {
				t.Errorf("at %d: got %q, %v", offset, part[:n], err)
			}
		}
	})
	t.Run("a cut", func(t *testing.T) {
		body, _, err := object("a.csv").Open(t.Context())
		d := must(body, err).(*download)
		defer d.Close()
		d.stream = io.LimitReader(d.stream, 1000)
		got, err := io.ReadAll(d)
		wantFile(t, got, err)
	})
	t.Run("an object that is replaced", func(t *testing.T) {
		s.Put(t, "b.csv", []byte("old"))
		f := object("b.csv")
		s.Put(t, "b.csv", []byte("new"))
		_, err := readAll(t, f)
		wantError(t, err, "changed on the server")
		_, err = f.ReadAt(t.Context(), make([]byte, 2), 1)
		wantError(t, err, "changed on the server")
	})
	t.Run("a profile", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "credentials")
		profile := "[shop]\naws_access_key_id = towline\naws_secret_access_key = " + s.Secret
		if err := os.WriteFile(path, []byte(profile), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "")
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", path)
		t.Setenv("AWS_PROFILE", "shop")
		got, err := fetchAll(t, "s3://lake/a.csv", job.Remote{}, eager)
		wantFile(t, got, err)
		t.Setenv("AWS_PROFILE", "other")
		_, err = fetchAll(t, "s3://lake/a.csv", job.Remote{}, eager)
		wantError(t, err, `the profile "other"`)
	})
	for _, c := range []struct{ address, variable, value, want string }{
		{"s3://lake/none.csv", "AWS_REGION", "us-east-1", "404 NoSuchKey"},
		{"s3://pond/*.csv", "AWS_REGION", "", "404 NoSuchBucket"},
		{"s3://towline:SECRET@lake/a.csv", "AWS_REGION", "", "credentials go in"},
		{"s3://lake/*.csv", "AWS_SECRET_ACCESS_KEY", "SECRET", "check the credentials"},
		{"s3://lake/a.csv", "AWS_ACCESS_KEY_ID", "", "no credentials were found"},
		{"s3://lake/a.csv", "AWS_ENDPOINT_URL", s.Address, "https://host:port"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			_, err := fetchAll(t, c.address, job.Remote{}, eager)
			if wantError(t, err, c.want); strings.Contains(err.Error(), "tried") {
				t.Errorf("it was tried again: %v", err)
			}
		})
	}
}
