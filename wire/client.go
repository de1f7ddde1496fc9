package wire

import "context"

// Setting is a session variable that a native client has set, under the engine's name for it.
// It applies to that client's statements alone.
type Setting struct{ Name, Value string }

// SettingChecker is a Conn whose engine has session variables.
type SettingChecker interface {
	// CheckSetting applies settings in order, and returns the last one's value as the server spells it.
	CheckSetting(ctx context.Context, settings []Setting) (string, error)
}

// Converter is a Conn whose server gives every type a binary format.
type Converter interface {
	// Convert turns a value's text into its binary format, or the reverse.
	Convert(ctx context.Context, typeID uint32, value []byte, toBinary bool, settings []Setting) ([]byte, error)
}

type searchPathKey struct{}

// WithSearchPath has PostgreSQL's Catalog read along a client's search path, in place of the account's.
// Statements that rely on such a catalog run along that path too.
func WithSearchPath(ctx context.Context, path string) context.Context {
	return context.WithValue(ctx, searchPathKey{}, path)
}

// SearchPath is the path that WithSearchPath gave, or "".
func SearchPath(ctx context.Context) string {
	path, _ := ctx.Value(searchPathKey{}).(string)
	return path
}
