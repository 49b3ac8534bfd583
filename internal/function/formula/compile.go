package formula

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

// step evaluates one node of an expression for the formula's current row.
type step func() value

func constant(v value) step { return func() value { return v } }

// compiler turns expr-lang's syntax tree into steps. Its own machine is not used, because that
// computes in floats and allocates for each value.
type compiler struct {
	*Formula
	of        *expression
	source    []rune
	variables map[string]*value // of let, and "#" for the element being visited
	problem   error
}

var sqlHabits = regexp.MustCompile(`(^|[^=!<>])=($|[^=])|<>|\b(AND|OR|NOT|IS|is|LIKE|like|IN)\b`)

func (f *Formula) compile(e *expression, source string) error {
	tree, err := parser.Parse(source)
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		hint := `text goes in quotes, and a field whose name has spaces is written order_no or field("Order No.")`
		if sqlHabits.MatchString(source) {
			hint = "the operators are ==, !=, and, or, not, in, contains and matches"
		}
		return fmt.Errorf("%s at character %d: %s", syntax.Message, syntax.From+1, hint)
	} else if err != nil {
		return err
	}
	c := compiler{Formula: f, of: e, source: []rune(source), variables: map[string]*value{}}
	e.run = c.step(tree.Node)
	return c.problem
}

func (c *compiler) refuse(format string, args ...any) step {
	if c.problem == nil {
		c.problem = fmt.Errorf(format, args...)
	}
	return constant(value{})
}

func (c *compiler) step(node ast.Node) step {
	m := &c.machine
	switch n := node.(type) {
	case nil, *ast.NilNode:
		return constant(value{})
	case *ast.BoolNode:
		return constant(ofBool(n.Value))
	case *ast.IntegerNode:
		return constant(ofInt(n.Value))
	case *ast.FloatNode:
		return c.decimal(n)
	case *ast.StringNode:
		return c.text(n.Value)
	case *ast.IdentifierNode:
		return c.identifier(n.Value)
	case *ast.PointerNode:
		return c.identifier("#" + n.Name)
	case *ast.ChainNode:
		return c.step(n.Node)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.VariableDeclaratorNode:
		bound := c.step(n.Value)
		variable, body := c.with(n.Name, n.Expr)
		return func() value { *variable = bound(); return body() }
	case *ast.MemberNode:
		if env, ok := n.Node.(*ast.IdentifierNode); ok && env.Value == "$env" {
			return c.namedField(n.Property)
		}
		if old, ok := n.Node.(*ast.IdentifierNode); ok && old.Value == oldName && c.check != nil {
			return c.oldColumn(n.Property)
		}
		of, key := c.step(n.Node), c.step(n.Property)
		return func() value { return m.index(of(), key()) }
	case *ast.SliceNode:
		of, from, to := c.step(n.Node), c.step(n.From), c.step(n.To)
		return func() value { return m.slice(of(), from(), to()) }
	case *ast.ArrayNode:
		items := c.arguments(n.Nodes)
		if !slices.ContainsFunc(n.Nodes, computed) {
			return constant(ofList(items()))
		}
		return func() value { return ofList(slices.Clone(items())) }
	case *ast.MapNode:
		return c.object(n)
	case *ast.BuiltinNode:
		return c.function(n.Name, n.Arguments)
	case *ast.CallNode:
		return c.call(n)
	}
	return c.refuse("%s is not supported", node)
}

func computed(node ast.Node) bool {
	switch node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode:
		return false
	}
	return true
}

// decimal reads a literal from the source again, since the parser made a float of it.
func (c *compiler) decimal(n *ast.FloatNode) step {
	literal := string(c.source[n.Location().From:n.Location().To])
	exact, err := parseNumber([]byte(strings.ReplaceAll(literal, "_", "")))
	if err != nil {
		return c.refuse("%w", err)
	}
	return constant(ofNumber(exact))
}

var startsAsDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)

func (c *compiler) text(literal string) step {
	v := ofText([]byte(literal))
	if startsAsDate.MatchString(literal) {
		_, err := c.readMoment(&v)
		v.dated = err == nil
	}
	return constant(v)
}

// with compiles a node that sees one more variable.
func (c *compiler) with(name string, node ast.Node) (*value, step) {
	outer, variable := c.variables[name], new(value)
	c.variables[name] = variable
	body := c.step(node)
	c.variables[name] = outer
	return variable, body
}

func (c *compiler) unary(n *ast.UnaryNode) step {
	m, operand := &c.machine, c.step(n.Node)
	switch n.Operator {
	case "-":
		return func() value { return m.multiply(ofInt(-1), operand()) }
	case "+":
		return func() value { return m.multiply(ofInt(1), operand()) }
	}
	return func() value { return ofBool(!m.truth(operand())) }
}

func (c *compiler) binary(n *ast.BinaryNode) step {
	if span, ok := n.Right.(*ast.BinaryNode); ok && n.Operator == "in" && span.Operator == ".." {
		return c.between(c.step(n.Left), c.step(span.Left), c.step(span.Right))
	}
	m, left, right := &c.machine, c.step(n.Left), c.step(n.Right)
	switch n.Operator {
	case "and", "&&":
		return func() value { return ofBool(m.truth(left()) && m.truth(right())) }
	case "or", "||":
		return func() value { return ofBool(m.truth(left()) || m.truth(right())) }
	case "??":
		return func() value {
			if v := left(); !v.blank() {
				return v
			}
			return right()
		}
	case "matches":
		literal, ok := n.Right.(*ast.StringNode)
		if !ok {
			return c.refuse("matches needs its pattern in quotes")
		}
		pattern, err := regexp.Compile(literal.Value)
		if err != nil {
			return c.refuse("%w", err)
		}
		return func() value { return ofBool(pattern.Match(m.text(left()))) }
	}
	op := operators[n.Operator]
	if op == nil {
		return c.refuse("%s is not supported", n.Operator)
	}
	return func() value { return op(m, left(), right()) }
}

// between is x in from..to, without the list.
func (c *compiler) between(x, from, to step) step {
	m, atMost := &c.machine, operators["<="]
	return func() value {
		v := x()
		return ofBool(m.truth(atMost(m, from(), v)) && m.truth(atMost(m, v, to())))
	}
}

func (c *compiler) conditional(n *ast.ConditionalNode) step {
	if n.Cond == n.Exp1 {
		return c.refuse("write ?? in place of ?:")
	}
	m, condition, then, otherwise := &c.machine, c.step(n.Cond), c.step(n.Exp1), c.step(n.Exp2)
	return func() value {
		if m.truth(condition()) {
			return then()
		}
		return otherwise()
	}
}

// arguments compiles nodes whose values hold until they are evaluated again.
func (c *compiler) arguments(nodes []ast.Node) func() []value {
	steps, values := make([]step, len(nodes)), make([]value, len(nodes))
	for i, node := range nodes {
		steps[i] = c.step(node)
	}
	return func() []value {
		for i, s := range steps {
			values[i] = s()
		}
		return values
	}
}

func (c *compiler) object(n *ast.MapNode) step {
	var nodes []ast.Node
	for _, node := range n.Pairs {
		if pair, ok := node.(*ast.PairNode); ok {
			nodes = append(nodes, pair.Key, pair.Value)
		}
	}
	m, pairs := &c.machine, c.arguments(nodes)
	return func() value { return m.object(pairs()) }
}

func (c *compiler) call(n *ast.CallNode) step {
	switch callee := n.Callee.(type) {
	case *ast.IdentifierNode:
		if callee.Value == "field" && len(n.Arguments) == 1 {
			return c.namedField(n.Arguments[0])
		}
		return c.function(callee.Value, n.Arguments)
	case *ast.MemberNode:
		if name, ok := callee.Property.(*ast.StringNode); ok {
			return c.builtin(methods, name.Value, append([]ast.Node{callee.Node}, n.Arguments...))
		}
	}
	return c.refuse("%s is not a function", n.Callee)
}

func (c *compiler) function(name string, nodes []ast.Node) step {
	aggregate := aggregates[name]
	if aggregate == nil {
		return c.builtin(builtins, name, nodes)
	}
	var body ast.Node = &ast.PointerNode{}
	if predicate, ok := nodes[len(nodes)-1].(*ast.PredicateNode); ok {
		body = predicate.Node
	}
	m, of := &c.machine, c.step(nodes[0])
	element, visit := c.with("#", body)
	cost := len(c.source) // no visit takes more steps than the expression has characters
	return func() value {
		items := m.elements(of())
		results := make([]value, 0, len(items))
		for i := 0; i < len(items) && m.spend(cost); i++ {
			*element = items[i]
			results = append(results, visit())
		}
		return aggregate(m, items, results)
	}
}

// otherMoment differs in every part from the moment that a layout shows.
var otherMoment = time.Date(1999, time.November, 27, 10, 20, 30, 123456789, time.UTC)

func (c *compiler) builtin(table map[string]builtin, name string, nodes []ast.Node) step {
	b, known := table[name]
	if !known {
		return c.refuse("%s() is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(table)), ", "))
	}
	if len(nodes) < b.least || len(nodes) > b.most {
		return c.refuse("%s() has the wrong number of arguments", name)
	}
	if (name == "Format" || name == "date") && len(nodes) == 2 {
		if layout, ok := nodes[1].(*ast.StringNode); ok && otherMoment.Format(layout.Value) == layout.Value {
			return c.refuse(`%q is no layout: show how 2 January 2006 at 15:04:05 is written, as in "02/01/2006 15:04"`,
				layout.Value)
		}
	}
	c.varies = c.varies || name == "now"
	m, arguments, strict := &c.machine, c.arguments(nodes), len(nodes) > 0 && !takesNil[name]
	return func() value {
		args := arguments()
		if m.err != nil || strict && args[0].kind == null {
			return value{}
		}
		return b.call(m, args)
	}
}
