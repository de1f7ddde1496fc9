package catalog

// MaskMode says how a masked cell is shown. The empty mode means no mask.
type MaskMode string

// The mask modes.
const (
	MaskRedact  MaskMode = "redact"
	MaskPartial MaskMode = "partial"
	MaskEmail   MaskMode = "email"
)

// Ruling is what a rule set says of one column by name, before lineage is followed.
type Ruling struct {
	// Mask is MaskRedact where several rules disagree.
	Mask                      MaskMode
	AllowExact, AllowWildcard bool
	Plain                     bool
	// Starred says that every allow or plain rule on the column has a star for its
	// table or its name, so that nobody has named this very column.
	Starred bool
	// Label marks a migration tool's column, which is plain in a table that stores its own values.
	Label bool
	// Paths are the plain parts of a JSON column.
	Paths []JSONPath
}

// Finding is what the scan knows of one column.
type Finding struct {
	State ScanState
	// Empty says that the column had no values then, so that any value in it is unscanned.
	Empty bool
	// Why tells the agent why the scan would mask the column. It follows from names alone, never from values.
	Why string
}

// ScanState is the outcome of a column's scan.
type ScanState uint8

// The outcomes. The zero value hides the column, and each later one hides more than the one before.
const (
	// Unscanned is masked, unless a rule names this very column.
	Unscanned ScanState = iota
	// Harmless holds only numbers, dates or UUIDs, whatever its declared type, and is plain.
	Harmless
	// Scanned is plain if its type holds no text or a rule says so, and otherwise unvetted.
	Scanned
	// Matched has had a detector hit, and is unvetted even under a plain rule.
	Matched
	// Suspected is proposed for a mask. Until the human answers, it is treated as Unscanned is.
	Suspected
	// Disputed is Suspected, and masked even under the plain rule that an earlier scan proposed.
	Disputed
)

// HidesMoreThan orders findings, for tables that share rows. One with values says more than an empty one.
func (f Finding) HidesMoreThan(other Finding) bool {
	if f.State == Unscanned || other.State == Unscanned {
		return f.State == Unscanned && other.State < Disputed || f.State == Disputed
	}
	if f.Empty != other.Empty && max(f.State, other.State) < Matched {
		return other.Empty
	}
	return f.State > other.State
}

// IsScanned reports whether a relation's columns get findings. Views and partitions follow their tables.
func (r *Relation) IsScanned() bool { return r.Kind == Table && !r.IsPartition }

// HoldsNoText reports whether a kind's values are numbers, booleans, dates or UUIDs.
func (k TypeKind) HoldsNoText() bool { return k >= KindInteger && k <= KindUUID }

// Class says whether a column's values are hidden, and so whether they may
// steer a read that no human sees.
type Class string

// The column classes.
const (
	Masked   Class = "masked"
	Plain    Class = "plain"
	Unvetted Class = "unvetted"
)
