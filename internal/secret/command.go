package secret

import (
	"bytes"
	"context"
	"fmt"

	"github.com/locksql/locksql/internal/command"
)

// FromCommand returns the one line that a command prints, such as a cloud IAM token.
func FromCommand(ctx context.Context, source command.Command) (Value, error) {
	output, err := source.Output(ctx)
	line := bytes.TrimRight(output, "\r\n")
	if err == nil && (len(line) == 0 || bytes.ContainsAny(line, "\n\x00")) {
		err = fmt.Errorf("%s must print the password, on one line, and nothing else", source.Key)
	}
	if err != nil {
		clear(output)
		return Value{}, err
	}
	return New(line), nil
}
