package options

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

func TestEachFieldHasAVariableAndAComment(t *testing.T) {
	for _, owner := range []any{&Run{}, &Serve{}, &Status{}, &Rejects{}, &Worker{}, &Writer{}, &Live{}, &Logging{}} {
		for _, f := range Fields(owner) {
			if !strings.HasPrefix(f.Variable, Prefix) || f.Help() == "" {
				t.Errorf("%s has the variable %q and the help %q", f.declared, f.Variable, f.Help())
			}
		}
	}
}

func TestVariablesFillWhatFlagsLeave(t *testing.T) {
	for name, value := range map[string]string{
		"TOWLINE_TABLE": "variable", "TOWLINE_RATE": "fast", "TOWLINE_KEY": "variable", // flags are given for these
		"TOWLINE_LIMIT": "", "TOWLINE_WRITERS": "", "LIKE": "bare", "SOURCES": "bare",
		"TOWLINE_SET": "a=f(1, 2)\nb=3\n", "TOWLINE_MODE": "SYNC", "TOWLINE_WORKERS": "0", "TOWLINE_MAX_LAG": "1m",
		"TOWLINE_MAX_DELETE": "5%", "TOWLINE_WINDOW": "1500KB", "TOWLINE_NATS_CA": "ca.pem",
	} {
		t.Setenv(name, value)
	}
	var o Job
	fields := Fields(&o)
	for _, f := range fields {
		if text, given := map[string]string{"table": "flag", "rate": "2", "key": "flag"}[f.Name]; given {
			if err := f.Set(text); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := ReadEnvironment(fields); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s %v %q %v %q %v %q %s %d %s %s %d %s %s", o.Table, o.Rate, []string(o.Key), o.Writers, o.Like,
		o.Sources, []string(o.Set), o.Mode, *o.Workers, *o.MaxLag, o.MaxDelete, o.Window, o.NATSCA,
		os.Getenv("TOWLINE_RATE"))
	if want := `flag 2 ["flag"] <nil> "" [] ["a=f(1, 2)" "b=3"] sync 0 1m0s 5% 1500000 ca.pem fast`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAWrongVariableIsNamedWithoutItsValue(t *testing.T) {
	for name, want := range map[string]string{
		"TOWLINE_WORKERS":    "a whole number",
		"TOWLINE_DISCARD":    "true or false",
		"TOWLINE_RATE":       "a number",
		"TOWLINE_MAX_LAG":    "a time with its unit, such as 90s or 10m",
		"TOWLINE_QUOTE":      "one of none always",
		"TOWLINE_WINDOW":     "a size such as 512MB",
		"TOWLINE_MAX_DELETE": "a count such as 100, or a share such as 5%",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "s3cret")
			if err := ReadEnvironment(Fields(&Job{})); !job.IsUsage(err) || err.Error() != name+" takes "+want {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestFieldsSetFromGoFollowTheFlagsRules(t *testing.T) {
	for want, o := range map[string]Job{
		"--mode takes one of":       {Mode: "merge"},
		"--window takes a size":     {Window: -1},
		"--years-from takes a year": {YearsFrom: 30},
		"--max-delete takes":        {MaxDelete: job.Limit{Given: true, Value: 150, Percent: true}},
		"need --exec":               {Timeout: time.Second},
	} {
		o.Sources = []string{"a.csv"}
		if _, err := o.Spec(); !job.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
