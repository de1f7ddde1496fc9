package secret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/locksql/locksql/internal/command"
)

// FromCommand returns the one line that a command prints, such as a cloud IAM token.
func FromCommand(ctx context.Context, source command.Command) (Value, error) {
	output, err := source.Output(ctx)
	line := bytes.TrimRight(output, "\r\n")
	if err == nil && (len(line) == 0 || bytes.ContainsAny(line, "\n\x00")) {
		err = fmt.Errorf("%s must print the password, on one line, and nothing else", source.Key)
	}
	failed, ok := errors.AsType[*command.Failure](err)
	if ok {
		// A traced script repeats on stderr what it prints.
		failed.Stderr = hide(failed.Stderr, bytes.TrimSpace(output))
	}
	if err != nil {
		clear(output)
		return Value{}, err
	}
	return New(line), nil
}

// hide cuts text where a secret begins. It looks for the start only, since text may have been cut inside the secret.
func hide(text string, secret []byte) string {
	const start = 8
	before, _, found := strings.Cut(text, string(secret[:min(len(secret), start)]))
	if found && len(secret) > 0 {
		return before + "<secret>"
	}
	return text
}
