package writer

import (
	"testing"

	"github.com/towline/towline/internal/db"
)

func TestAMissingQuoteHasTheBatchRedone(t *testing.T) {
	if outcome := db.Classify(errNoTexts); outcome != db.Redo {
		t.Fatalf("its outcome is %v", outcome)
	}
}
