package api

import (
	"fmt"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Tables is one page of relations. Every name is ready to paste into SQL.
type Tables struct {
	DB     string       `json:"db"`
	Tables []TableEntry `json:"tables"`
	Total  int          `json:"total"`
	// NextOffset is set when more pages follow.
	NextOffset int `json:"next_offset,omitempty"`
}

// TableEntry is a relation in a listing.
type TableEntry struct {
	Name       string               `json:"name"`
	Kind       catalog.RelationKind `json:"kind"`
	Partitions int                  `json:"partitions,omitempty"`
}

// Text implements Result.
func (t Tables) Text() string {
	var text lines
	for _, table := range t.Tables {
		switch {
		case table.Partitions > 0:
			text.row(table.Name, fmt.Sprintf("%d partitions", table.Partitions))
		case table.Kind != catalog.Table:
			text.row(table.Name, string(table.Kind))
		default:
			text.row(table.Name)
		}
	}
	if t.NextOffset > 0 {
		text.add("[%d of %d; give a pattern, or continue at offset %d]", len(t.Tables), t.Total, t.NextOffset)
	} else if len(t.Tables) == 0 {
		text.add("[no table matches in %s]", t.DB)
	}
	return text.String()
}

// Matches are the relations that fit a search best, the best first.
type Matches struct {
	Notice string  `json:"notice"`
	DB     string  `json:"db"`
	Tables []Match `json:"tables"`
	Total  int     `json:"total"`
}

// Match is a relation that a search has found, with the columns that fit. A table has no Kind.
type Match struct {
	Table         string               `json:"name"`
	Kind          catalog.RelationKind `json:"kind,omitempty"`
	EstimatedRows int64                `json:"est_rows"`
	Columns       []string             `json:"columns,omitempty"`
	Comment       string               `json:"comment,omitempty"`
}

// Text implements Result.
func (m Matches) Text() string {
	var text lines
	for _, match := range m.Tables {
		size := string(match.Kind)
		if match.EstimatedRows >= 0 {
			size = strings.TrimSpace(fmt.Sprintf("%s ~%d rows", size, match.EstimatedRows))
		}
		text.row(match.Table, size, strings.Join(match.Columns, ", "), match.Comment)
	}
	if m.Total > len(m.Tables) {
		text.add("[the best %d of %d]", len(m.Tables), m.Total)
	} else if m.Total == 0 {
		text.add("[no name or comment in %s has these words]", m.DB)
	}
	return text.String()
}

// Descriptions are several relations, with what they share said once.
type Descriptions struct {
	Notice string        `json:"notice"`
	DB     string        `json:"db"`
	Tables []Description `json:"tables"`
	ToOpen []string      `json:"to_open,omitempty"`
}

// Text implements Result.
func (d Descriptions) Text() string {
	var text lines
	for _, table := range d.Tables {
		text.WriteString(table.Text() + "\n")
	}
	text.each("to open a column, %s", d.ToOpen...)
	return text.String()
}

// Description is one relation. Every name is ready to paste into SQL.
type Description struct {
	Notice      string               `json:"notice,omitempty"`
	DB          string               `json:"db,omitempty"`
	Table       string               `json:"table"`
	Kind        catalog.RelationKind `json:"kind"`
	Comment     string               `json:"comment,omitempty"`
	Columns     []Column             `json:"columns"`
	Indexes     []Index              `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey         `json:"foreign_keys,omitempty"`
	// ReferencedBy lists other tables' foreign keys to this one, as "orders (customer_id)".
	ReferencedBy   []string `json:"referenced_by,omitempty"`
	InvalidIndexes string   `json:"invalid_indexes,omitempty"`
	Checks         []string `json:"checks,omitempty"`
	Triggers       []string `json:"triggers,omitempty"`
	RowPolicies    []string `json:"row_policies,omitempty"`
	PartitionKey   []string `json:"partition_key,omitempty"`
	// Bytes counts indexes and partitions too. It is zero when unknown.
	Bytes int64 `json:"bytes,omitempty"`
	// EstimatedRows is -1 when unknown.
	EstimatedRows int64    `json:"est_rows"`
	Masked        []string `json:"masked,omitempty"`
	// ToOpen says how the user can open the columns that are not plain.
	ToOpen []string `json:"to_open,omitempty"`
	// RowSecurity is a RowSecurityNote.
	RowSecurity string `json:"row_security,omitempty"`
}

// Column is a column of a Description.
type Column struct {
	Name       string        `json:"name"`
	Type       string        `json:"type"`
	Nullable   bool          `json:"nullable"`
	PrimaryKey bool          `json:"primary_key,omitempty"`
	Default    string        `json:"default,omitempty"`
	Values     []string      `json:"values,omitempty"`
	Class      catalog.Class `json:"class"`
	// Why says why the column is not plain, and Paths which parts of its JSON are.
	Why     string             `json:"why,omitempty"`
	Paths   []catalog.JSONPath `json:"plain_paths,omitempty"`
	Comment string             `json:"comment,omitempty"`
}

// Index is an index of a Description.
type Index struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Unique  bool     `json:"unique,omitempty"`
	Primary bool     `json:"primary,omitempty"`
	// Where picks the rows of a partial index, and Unused marks one that the planner is told to ignore.
	Where  string `json:"where,omitempty"`
	Unused bool   `json:"unused,omitempty"`
}

// ForeignKey is a reference of a Description.
type ForeignKey struct {
	Columns       []string `json:"columns"`
	Table         string   `json:"table"`
	TargetColumns []string `json:"target_columns"`
}

// ColumnHeadings names the cells of Column.Cells.
func ColumnHeadings() []string { return []string{"column", "type", "class", "details"} }

// Cells gives the column as a row of text.
func (c Column) Cells() []string {
	var details []string
	if c.PrimaryKey {
		details = append(details, "primary key")
	} else if !c.Nullable {
		details = append(details, "not null")
	}
	if c.Default != "" {
		details = append(details, "default "+c.Default)
	}
	if len(c.Values) > 0 {
		details = append(details, "values: "+strings.Join(c.Values, ", "))
	}
	if c.Why != "" {
		details = append(details, c.Why)
	}
	if len(c.Paths) > 0 {
		details = append(details, fmt.Sprint("plain paths ", c.Paths))
	}
	if c.Comment != "" {
		details = append(details, "comment: "+c.Comment)
	}
	return []string{c.Name, c.Type, string(c.Class), strings.Join(details, "; ")}
}

// Text implements Result.
func (d Description) Text() string {
	var text lines
	heading := string(d.Kind) + " " + d.Table
	if d.EstimatedRows >= 0 {
		heading += fmt.Sprintf(", about %d rows", d.EstimatedRows)
	}
	if d.Bytes > 0 {
		heading += fmt.Sprintf(", %d kB", d.Bytes>>10)
	}
	text.add("%s", heading)
	text.each("comment: %s", d.Comment)
	text.each("%s", d.RowSecurity)
	text.row(ColumnHeadings()...)
	for _, column := range d.Columns {
		text.row(column.Cells()...)
	}
	text.each("to open a column, %s", d.ToOpen...)
	for _, index := range d.Indexes {
		kind := "index"
		if index.Primary {
			kind = "primary key"
		} else if index.Unique {
			kind = "unique index"
		}
		if index.Unused {
			kind = "ignored " + kind
		}
		text.add("%s %s (%s)%s", kind, index.Name, strings.Join(index.Columns, ", "),
			strings.TrimSuffix(" where "+index.Where, " where "))
	}
	text.each("invalid indexes, which no plan uses: %s", d.InvalidIndexes)
	for _, key := range d.ForeignKeys {
		text.add("foreign key (%s) references %s (%s)",
			strings.Join(key.Columns, ", "), key.Table, strings.Join(key.TargetColumns, ", "))
	}
	text.each("referenced by %s", strings.Join(d.ReferencedBy, ", "))
	text.each("check %s", d.Checks...)
	text.each("trigger %s", d.Triggers...)
	text.each("row policy %s", d.RowPolicies...)
	text.each("partitioned by %s", d.PartitionKey...)
	return text.String()
}
