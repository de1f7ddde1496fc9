package wire

import "context"

// Describer is a Conn whose native clients ask what a statement takes and returns before they run it.
type Describer interface {
	// Describe gives a statement's columns to the sink, without planning or running it.
	// Its $n parameters have the declared PostgreSQL types, zero where the client left
	// one open; the answer fills in those that the engine can work out.
	Describe(ctx context.Context, statement Statement, declared []uint32, columns RowSink) ([]uint32, error)
}
