package writer

import (
	"testing"

	"github.com/towline/towline/internal/database"
)

func TestAMissingQuoteHasTheBatchRedone(t *testing.T) {
	if outcome := database.Classify(errNoQuote); outcome != database.Redo {
		t.Fatalf("its outcome is %v", outcome)
	}
}
