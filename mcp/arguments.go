package mcp

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// clientArguments are added to every call by some clients, for their own use, as are names that start with "_".
// Any other unknown argument is an error: ignoring params, limit or dry_run would change what a statement does.
var clientArguments = []string{
	"wait_for_previous", "waitForPreviousTools", "toolAction",
	"toolSummary", "task_progress", "explanation", "random_string",
}

// decode reads a tool's arguments. Only those that fail as they stand pay for a second, lenient reading.
func decode[A arguments](raw []byte, args *A) error {
	if len(raw) == 0 || decodeStrictly(raw, args) == nil {
		return nil
	}
	*args = *new(A)
	if err := decodeStrictly(normalise(raw, reflect.TypeFor[A]()), args); err != nil {
		return api.Errorf(api.Usage, "bad arguments: %s", rpc.DescribeJSONError(err))
	}
	return nil
}

func decodeStrictly[A arguments](raw []byte, args *A) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	return decoder.Decode(args)
}

// normalise drops the clients' own arguments, and respells each value for its field where only one meaning is possible.
func normalise(raw []byte, target reflect.Type) []byte {
	var given map[string]json.RawMessage
	if json.Unmarshal([]byte(unquote(raw)), &given) != nil {
		return raw
	}
	for name := range given {
		if strings.HasPrefix(name, "_") || slices.Contains(clientArguments, name) {
			delete(given, name)
		}
	}
	for _, field := range reflect.VisibleFields(target) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		value, found := given[name]
		if found && field.Type.Kind() != reflect.String {
			given[name] = respell(value, field.Type.Kind())
		}
	}
	normal, _ := json.Marshal(given) // every value is valid JSON
	return normal
}

// respell reads "5" and 5.0 as 5, "True" as true, "a, b" as a list, and "" as left out.
func respell(value json.RawMessage, want reflect.Kind) json.RawMessage {
	text := strings.TrimSpace(unquote(value))
	var number float64
	switch {
	case text == "":
		return json.RawMessage("null")
	case want == reflect.Slice && value[0] == '"' && text[0] != '[':
		items := strings.Split(text, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		list, _ := json.Marshal(items) // no string fails
		return list
	case want == reflect.Bool:
		text = strings.ToLower(text)
	case text != "null" && json.Unmarshal([]byte(text), &number) == nil:
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return value
}

// unquote returns what a JSON string holds, and any other value as it is written.
func unquote(value []byte) string {
	text := string(value)
	_ = json.Unmarshal(value, &text)
	return text
}
