package options

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/source/formats"
)

// Field is one option of one struct. It is a flag's value, as pflag knows them.
type Field struct {
	Name     string // max-delete
	Variable string // TOWLINE_MAX_DELETE
	Group    string
	Feed     string
	Choices  []string

	declared string // Job.MaxDelete
	owner    any
	value    reflect.Value
	given    bool
}

// Fields returns the options of the struct that owner points to, in their order.
func Fields(owner any) (fields []*Field) {
	var group string
	var walk func(parent reflect.Value, feed string)
	walk = func(parent reflect.Value, feed string) {
		for declared, value := range parent.Fields() {
			tag := declared.Tag
			group = cmp.Or(tag.Get("group"), group)
			if declared.Anonymous {
				walk(value, cmp.Or(tag.Get("feed"), feed))
			} else if variable := tag.Get("envconfig"); tag.Get("ignored") == "" {
				f := &Field{
					Name: FlagOf(variable), Variable: variable, Group: group, Feed: cmp.Or(tag.Get("feed"), feed),
					Choices: strings.Fields(tag.Get("choices")), declared: parent.Type().Name() + "." + declared.Name,
					owner: owner, value: value,
				}
				if value.Type() == reflect.TypeFor[Format]() {
					f.Choices = formats.Names()
				}
				fields = append(fields, f)
			}
		}
	}
	walk(reflect.ValueOf(owner).Elem(), "")
	return fields
}

// Set takes one value as it was typed. Its error says what the option takes, and leaves out the
// value, which may be a secret in the wrong place.
func (f *Field) Set(text string) (err error) {
	f.given = true
	if len(f.Choices) > 0 {
		if text = strings.ToLower(text); !slices.Contains(f.Choices, text) {
			return errors.New("one of " + strings.Join(f.Choices, " "))
		}
	}
	if f.value.Kind() == reflect.Pointer {
		f.value.Set(reflect.New(f.value.Type().Elem()))
	}
	var takes string
	value := reflect.Indirect(f.value)
	switch p := value.Addr().Interface().(type) {
	case flag.Value:
		return p.Set(text)
	case *bool:
		*p, err = strconv.ParseBool(text)
		takes = "true or false"
	case *int, *int64:
		var n int64
		n, err = strconv.ParseInt(text, 0, value.Type().Bits())
		value.SetInt(n)
		takes = "a whole number"
	case *float64:
		*p, err = strconv.ParseFloat(text, 64)
		takes = "a number"
	case *time.Duration:
		*p, err = time.ParseDuration(text)
		takes = "a time with its unit, such as 90s or 10m"
	default:
		value.SetString(text)
	}
	if err != nil {
		return errors.New(takes)
	}
	return nil
}

// String returns the value as Set takes it, or nothing for the zero value. A list has a value on each line.
func (f *Field) String() string {
	if f.value.IsZero() {
		return ""
	}
	return fmt.Sprint(reflect.Indirect(f.value))
}

// Values returns the values as Set would take them, one at a time.
func (f *Field) Values() []string {
	if list, repeats := f.value.Interface().(List); repeats || f.value.IsZero() {
		return list
	}
	return []string{f.String()}
}

// Type names the value in help texts.
func (f *Field) Type() string {
	if named, ok := f.value.Interface().(interface{ Type() string }); ok {
		return named.Type()
	}
	t := f.value.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return strings.ToLower(t.Name())
}

// Repeats reports whether the option takes several values.
func (f *Field) Repeats() bool { return f.value.Kind() == reflect.Slice }

// check holds a value that did not come through Set to the same rules.
func (f *Field) check() error {
	if f.value.IsZero() || f.Repeats() {
		return nil
	}
	return f.Set(f.String())
}
