package scan

// Reason is why the scan would hide or show a column. Its value is stored, and never changes.
type Reason string

// The reasons to mask that a column's name or the form of its values makes sure.
const (
	Email      Reason = "email"
	Phone      Reason = "phone"
	PersonName Reason = "person-name"
	UserName   Reason = "user-name"
	Street     Reason = "street"
	Location   Reason = "location"
	Device     Reason = "device"
	Identity   Reason = "identity"
	Account    Reason = "account"
	Password   Reason = "password"
	Secret     Reason = "secret"
	Pay        Reason = "pay"
	Sensitive  Reason = "sensitive"
	Picture    Reason = "picture"
	BirthDate  Reason = "birth-date"
	PostalCode Reason = "postal-code"
	Gender     Reason = "gender"
	SharedKey  Reason = "shared-key"
)

// The doubtful reasons to mask: the column has not shown that it is harmless.
const (
	Repeats    Reason = "repeats"
	Renamed    Reason = "renamed"
	HoldsNames Reason = "holds-names"
	Random     Reason = "random"
	PersonCode Reason = "person-code"
	Clinical   Reason = "clinical"
	FreeText   Reason = "free-text"
	OpenText   Reason = "open-text"
	Document   Reason = "document"
	Attributes Reason = "attributes"
	Binary     Reason = "binary"
)

// The reasons to show a column, and to leave it as it is.
const (
	Vocabulary Reason = "vocabulary"
	Code       Reason = "code"
	Label      Reason = "label"
	Paths      Reason = "paths"
	Prose      Reason = "prose"
	// Ruled marks a column that was not judged, because a mask or an allow rule covers it.
	Ruled Reason = "ruled"
)

var reasons = map[Reason]struct {
	text     string
	doubtful bool
}{
	Email:      {text: "e-mail address"},
	Phone:      {text: "phone number"},
	PersonName: {text: "person's name"},
	UserName:   {text: "user name"},
	Street:     {text: "street address"},
	Location:   {text: "coordinates"},
	Device:     {text: "network or device address"},
	Identity:   {text: "identity number"},
	Account:    {text: "bank account or card"},
	Password:   {text: "password"},
	Secret:     {text: "secret"},
	Pay:        {text: "pay"},
	Sensitive:  {text: "health, belief or origin"},
	Picture:    {text: "picture"},
	BirthDate:  {text: "birth date"},
	PostalCode: {text: "postal code"},
	Gender:     {text: "gender"},
	SharedKey:  {text: "key shared with a masked column"},
	Repeats:    {"repeats masked values", true},
	Renamed:    {"may be a masked column, renamed", true},
	HoldsNames: {"holds names or addresses", true},
	Random:     {"random-looking", true},
	PersonCode: {"a number that may be personal or secret", true},
	Clinical:   {"a fact about a patient", true},
	FreeText:   {"free text near people", true},
	OpenText:   {"open-ended text near people", true},
	Document:   {"JSON or markup that may be personal", true},
	Attributes: {"values of a key-value table", true},
	Binary:     {"binary data", true},
	Vocabulary: {text: "a few repeated values"},
	Code:       {text: "code or key"},
	Label:      {text: "label of a thing"},
	Paths:      {text: "JSON paths"},
	Prose:      {text: "free text"},
}

// Text gives the reason in a few words, for a person.
func (r Reason) Text() string { return reasons[r].text }

// Doubtful reports whether a mask for this reason is the kind that a human may well decline.
func (r Reason) Doubtful() bool { return reasons[r].doubtful }
