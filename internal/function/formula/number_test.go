package formula

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestArithmeticAgreesWithFractions(t *testing.T) {
	spelled := rapid.StringMatching(`-?(0|[1-9][0-9]{0,21}|922337203685477580[78])(\.[0-9]{1,20})?`)
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) (number, *big.Rat) {
			text := spelled.Draw(t, label)
			n, err := parseNumber([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			r, _ := new(big.Rat).SetString(text)
			return n, r
		}
		exact := func(n number, err error) *big.Rat {
			r, ok := new(big.Rat).SetString(string(n.append(nil)))
			if err != nil || !ok {
				t.Fatalf("%s: %v", n.append(nil), err)
			}
			return r
		}
		a, x := draw("a")
		b, y := draw("b")
		places := rapid.IntRange(0, 20).Draw(t, "places")
		rounded, _ := new(big.Rat).SetString(x.FloatString(places)) // which rounds half away from zero
		for name, pair := range map[string][2]*big.Rat{
			"sum":        {exact(a.plus(b)), new(big.Rat).Add(x, y)},
			"difference": {exact(a.minus(b)), new(big.Rat).Sub(x, y)},
			"product":    {exact(a.times(b)), new(big.Rat).Mul(x, y)},
			"rounded":    {exact(a.rounded(places), nil), rounded},
		} {
			if pair[0].Cmp(pair[1]) != 0 {
				t.Fatalf("the %s is %s, want %s", name, pair[0], pair[1])
			}
		}
		if a.compare(b) != x.Cmp(y) {
			t.Fatalf("compared as %d", a.compare(b))
		}
		if y.Sign() != 0 {
			miss := new(big.Rat).Sub(exact(a.over(b)), new(big.Rat).Quo(x, y))
			if limit, _ := new(big.Rat).SetString("1e-20"); miss.Abs(miss).Cmp(limit) > 0 {
				t.Fatalf("the quotient is off by %s", miss.FloatString(30))
			}
		}
	})
}
