package control

import (
	"math"
	"strconv"

	"github.com/towline/towline/internal/job"
)

// Action is what a job can be told to do.
type Action string

// The actions.
const (
	Pause   Action = "pause"
	Resume  Action = "resume"
	Stop    Action = "stop"
	SetRate Action = "rate"
)

// Order is an action for one job. Obeying it twice is the same as once.
type Order struct {
	Action Action  `json:"action"`
	Rate   float64 `json:"rate,omitempty"` // records a second; 0 is unlimited
	By     string  `json:"by"`             // for people: the process that gave it
}

// ParseOrder reads the words of an order, such as "rate" and "500".
func ParseOrder(words []string) (Order, error) {
	var o Order
	var err error
	wanted := 1
	if len(words) > 0 {
		o.Action = Action(words[0])
	}
	if o.Action == SetRate {
		wanted = 2
		o.Rate, err = strconv.ParseFloat(words[len(words)-1], 64)
	}
	switch {
	case err == nil && len(words) == wanted && o.valid():
		return o, nil
	case o.Action == SetRate:
		return o, job.Usagef("rate takes the records a second, as in: rate 500; rate 0 lifts the limit")
	}
	return o, job.Usagef("give a job, and then one of pause, resume, stop and rate N")
}

func (o Order) valid() bool {
	switch o.Action {
	case Pause, Resume, Stop:
		return true
	case SetRate:
		return o.Rate >= 0 && !math.IsInf(o.Rate, 0)
	}
	return false
}

func (o Order) String() string {
	if o.Action == SetRate {
		return "rate " + strconv.FormatFloat(o.Rate, 'f', -1, 64)
	}
	return string(o.Action)
}
