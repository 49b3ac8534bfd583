package job

import (
	"errors"
	"strconv"
	"strings"
)

// Limit is a flag's N or N%. The zero Limit was not given, and leaves the choice to a default.
type Limit struct {
	Given   bool    `json:"given"`
	Value   float64 `json:"value"`
	Percent bool    `json:"percent"`
}

// Set parses N or N%. Its error says what a limit takes.
func (l *Limit) Set(text string) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(number, 64)
	valid := value >= 0 && value <= 100
	if !percent {
		valid = value >= 0 && value == float64(int64(value))
	}
	if err != nil || !valid {
		return errors.New("a count such as 100, or a share such as 5%")
	}
	*l = Limit{Given: true, Value: value, Percent: percent}
	return nil
}

func (l Limit) String() string {
	if !l.Given {
		return ""
	}
	text := strconv.FormatFloat(l.Value, 'f', -1, 64)
	if l.Percent {
		text += "%"
	}
	return text
}

// Type names the flag's value in help texts.
func (Limit) Type() string { return "N|N%" }

// Exceeded reports whether count, out of total, is past the limit.
func (l Limit) Exceeded(count, total int64) bool {
	if l.Percent {
		return float64(count)*100 > l.Value*float64(total)
	}
	return float64(count) > l.Value
}
