package traces

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// syntaxError is text that is not JSON, as opposed to JSON that is not a trace.
type syntaxError struct {
	cause string
	below int // how many lines past its object's first
}

func (e syntaxError) Error() string { return e.cause }

// slips has, by the end of what package json says, what a person has most likely mistyped.
var slips = [][2]string{
	{"'}' looking for beginning of object key string", "a comma stands before a closing bracket"},
	{"']' looking for beginning of value", "a comma stands before a closing bracket"},
	{"'}' looking for beginning of value", "a value is missing"},
	{"',' looking for beginning of", "a value is missing, or a comma is doubled"},
	{"beginning of object key string", "a field's name must be in double quotes"},
	{"beginning of value", "text must be in double quotes"},
	{"in literal", "text must be in double quotes"},
	{"'x' after", "a hexadecimal number must be in double quotes"},
	{"'}' after array element", "a list has no closing bracket"},
	{"':' after array element", "a list has no closing bracket"},
	{"after object key:value pair", "a comma is missing, or a value with a unit its double quotes"},
	{"after array element", "a comma is missing"},
	{"after object key", "a colon is missing"},
	{"in string", "text has a tab or a backslash that is not escaped"},
	{"numeric literal", "a number is cut short"},
}

// slipIn says where an object stops being JSON, and why.
func slipIn(object []byte) syntaxError {
	var wrong *json.SyntaxError
	if !errors.As(json.Unmarshal(object, new(any)), &wrong) {
		return syntaxError{cause: "the object is nested too deeply"}
	}
	const shown = 32
	before, cause := object[1:max(wrong.Offset-1, 1)], "this is not JSON"
	for _, slip := range slips {
		if strings.Contains(wrong.Error(), slip[0]) {
			cause = slip[1]
			break
		}
	}
	if last := strings.Fields(strings.ToValidUTF8(string(before[max(len(before)-shown, 0):]), "")); len(last) > 0 {
		cause = fmt.Sprintf("%s, after %s", cause, strings.Join(last, " "))
	}
	return syntaxError{cause, bytes.Count(before, []byte("\n"))}
}
