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

// Description is one relation. Every name is ready to paste into SQL.
type Description struct {
	Notice      string               `json:"notice"`
	DB          string               `json:"db"`
	Table       string               `json:"table"`
	Kind        catalog.RelationKind `json:"kind"`
	Comment     string               `json:"comment,omitempty"`
	Columns     []Column             `json:"columns"`
	Indexes     []Index              `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey         `json:"foreign_keys,omitempty"`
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
	if d.EstimatedRows < 0 {
		text.add("%s %s", d.Kind, d.Table)
	} else {
		text.add("%s %s, about %d rows", d.Kind, d.Table, d.EstimatedRows)
	}
	if d.Comment != "" {
		text.add("comment: %s", d.Comment)
	}
	if d.RowSecurity != "" {
		text.add("%s", d.RowSecurity)
	}
	text.row(ColumnHeadings()...)
	for _, column := range d.Columns {
		text.row(column.Cells()...)
	}
	for _, remedy := range d.ToOpen {
		text.add("to open a column, %s", remedy)
	}
	for _, index := range d.Indexes {
		kind := "index"
		if index.Primary {
			kind = "primary key"
		} else if index.Unique {
			kind = "unique index"
		}
		text.add("%s %s (%s)", kind, index.Name, strings.Join(index.Columns, ", "))
	}
	for _, key := range d.ForeignKeys {
		text.add("foreign key (%s) references %s (%s)", strings.Join(key.Columns, ", "), key.Table, strings.Join(key.TargetColumns, ", "))
	}
	return text.String()
}
