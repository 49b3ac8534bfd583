package towline_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline"
	"github.com/towline/towline/internal/testkit"
)

func TestMain(m *testing.M) {
	beWorker()
	state, err := os.MkdirTemp("", "state") // for join files
	if err != nil || os.Setenv("XDG_STATE_HOME", state) != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

func csvFile(t *testing.T, text string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func TestAJobIsPreviewedTriedAndResumed(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		database.Run(t, "CREATE TABLE t (id INT)")
		var preview strings.Builder
		job := towline.Job{Sources: csvFile(t, "id\n1\n2\nx\n4\n"), DB: database.URL, Table: "t"}
		dry, trial := job, job
		dry.DryRun, trial.Limit = true, 2
		var got []string
		for _, j := range []towline.Job{dry, trial, job} {
			r, err := towline.Runner{Preview: &preview}.Run(t.Context(), j)
			got = append(got, fmt.Sprintf("%s %d %v %s", r.State, r.Rejects, err,
				database.Value(t, "SELECT COUNT(*) FROM t")))
		}
		if want := "[limited 0 <nil> 2 done 1 <nil> 3]"; fmt.Sprint(got[1:]) != want ||
			!strings.HasSuffix(got[0], "<nil> 0") {
			t.Errorf("got %v, want %s", got, want)
		}
		if !strings.Contains(preview.String(), "a.csv") {
			t.Errorf("the preview is %q", &preview)
		}
	})
}

func TestErrorsKeepTheirKindAndLoseTheirSecrets(t *testing.T) {
	const token = "s3cret-t0ken-42"
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow.csv" {
			cancel()
			<-r.Context().Done()
		}
		fmt.Fprintf(w, "id,%s\n1,2\n", token)
	}))
	defer server.Close()
	job := towline.Job{
		Sources: []string{server.URL + "/a.csv"}, Header: []string{"Authorization: Bearer " + token},
		DB: filepath.Join(t.TempDir(), "a.db"), Key: []string{"sku"},
	}
	receipt, err := towline.Run(ctx, job)
	if said := fmt.Sprint(receipt, err); receipt.State != towline.Failed || strings.Contains(said, token) ||
		!strings.Contains(err.Error(), "***") {
		t.Errorf("got %s", said)
	}

	_, err = towline.Run(ctx, towline.Job{Sources: job.Sources, MaxDelete: towline.Count(1)})
	if _, usage := errors.AsType[*towline.UsageError](err); !usage {
		t.Errorf("got %v, want a usage error", err)
	}

	job.Sources = []string{server.URL + "/slow.csv"}
	if receipt, err = towline.Run(ctx, job); !errors.Is(err, context.Canceled) || receipt.State != towline.Interrupted {
		t.Errorf("got %s and %v", receipt.State, err)
	}
}
