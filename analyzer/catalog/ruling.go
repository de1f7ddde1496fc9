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
	// Blanket says that every allow or plain rule on the column has a star for its
	// table or its name, so that nobody has vouched for this very column.
	Blanket bool
}

// Class says whether a column's values are hidden, and so whether they may
// steer a read that no human sees.
type Class string

// The column classes.
const (
	Masked   Class = "masked"
	Plain    Class = "plain"
	Unvetted Class = "unvetted"
)
