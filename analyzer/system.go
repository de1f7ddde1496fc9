package analyzer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// The server's own relations, functions and settings are read like any others. The engine says which columns
// a relation has, and the files of package builtin give each its class. Text is handled in system_text.go.

// Counters stands for all counters and activity, in a grant and among the relations that a statement names.
var Counters = &catalog.Relation{Name: catalog.Name{Schema: "server", Table: "(counters and activity)"}}

// scrubbed is the class of the server's text that is shown in part.
const scrubbed catalog.Class = "scrubbed"

// systemFacts is what a walk gathers about the server's own state.
type systemFacts struct {
	// read says that the statement reads any of it.
	read  bool
	edits orderedSet[edit]
	// edited lists the SELECTs whose items the edits may rename.
	edited orderedSet[*syntax.Select]
	// steered lists the places where text must be scrubbed by the engine. It lasts from one walk to the next.
	steered orderedSet[site]
	values  map[site]value
	// failure is why a relation's columns could not be read.
	failure error
}

// findSystem returns the entry of the relation that path names, or nil. Only an extension's has a table already.
func (a *Analyzer) findSystem(path syntax.Path) (catalog.Name, *builtin.Entry, *table) {
	name, schemas := catalog.Name{Table: path.Last().Text}, a.catalog.SearchPath
	switch {
	case len(path) == 2 || len(path) == 3 && a.does(namesDatabases) && path[0].Text == a.catalog.Database:
		name.Schema = path[len(path)-2].Text
		schemas = []string{name.Schema}
	case len(path) > 1:
		return name, nil, nil
	case builtin.SystemName(a.dialect, name.Table):
		name.Schema = builtin.HomeSchema(a.dialect)
	}
	if name.Schema != "" && (builtin.SystemSchema(a.dialect, name.Schema) || builtin.SystemName(a.dialect, name.Table)) {
		key := name
		if a.catalog.FoldsTableNames || a.does(foldsInformationSchema) && equalFoldASCII(name.Schema, "information_schema") {
			key = catalog.Name{Schema: lowerASCII(name.Schema), Table: lowerASCII(name.Table)}
		}
		entry := builtin.System(a.catalog.Engine, key.Schema, key.Table)
		if entry != nil && (builtin.SystemSchema(a.dialect, key.Schema) || key.Schema == builtin.HomeSchema(a.dialect)) {
			return name, entry, nil
		}
	}
	for _, schema := range schemas {
		t := a.table(catalog.Name{Schema: schema, Table: name.Table})
		if t != nil && t.Extension != "" {
			return t.Name, builtin.System(a.catalog.Engine, "extension:"+t.Extension, t.Table), t
		} else if t != nil {
			break
		}
	}
	return name, nil, nil
}

// systemItem reads an item of FROM that names one of the server's relations. Only a read may.
func (f *fromClause) systemItem(item *syntax.Source) (src source, found bool) {
	if f.owner != nil || f.statement.Tier > syntax.TierRead || f.options.SystemColumns == nil {
		return src, false
	}
	name, entry, t := f.findSystem(item.Name)
	switch {
	case entry == nil:
		return src, false
	case t != nil:
		f.relations.add(t.Relation)
	default:
		t = f.systemTable(name)
	}
	f.readSystem(entry.Class, name.Table)
	src = source{name: name.Table, table: t, lineage: &lineage{}, fields: f.systemFields(t.Relation, entry, item.Span)}
	list, filter := f.scrubbedList(src.fields), f.rowFilter(entry, t.Columns)
	if list == "*" && filter == "" {
		for _, unlisted := range strings.Fields(builtin.Fact(f.catalog.Engine, "invisible").SQL) {
			src.fields = append(src.fields, field{name: unlisted, invisible: true, value: value{size: fixedSize}})
		}
		return src, true
	}
	at := syntax.Span{Start: item.Name[0].Span.Start, End: item.Name.Last().Span.End}
	text := "(SELECT " + list + " FROM " + f.text(at) + " WHERE " + cmp.Or(filter, "TRUE")
	if entry.SQL != "" {
		// The statement's own conditions must not meet a row that is left out, since they could fail on it.
		text += " " + builtin.Fact(f.catalog.Engine, "fence").SQL
	}
	text += ")"
	if item.Alias.Text == "" {
		text += " AS " + f.text(item.Name.Last().Span)
	}
	f.edit(f.base, edit{at, text})
	return src, true
}

// systemTable asks the engine for a relation's columns, the first time that a statement names it.
func (w *walker) systemTable(name catalog.Name) *table {
	known, found := w.systemTables.Load(name)
	if found {
		return known.(*table)
	}
	columns, err := w.options.SystemColumns(w.dialect.QuoteQualified(name.Schema, name.Table))
	refused, isRefusal := errors.AsType[*refusal.Refusal](err)
	if isRefusal {
		panic(refused.WithHint("this server may lack %s, or the account a privilege. Most of MySQL's sys needs "+
			"EXECUTE: try the x$ view, or performance_schema (data_lock_waits, threads)", name))
	}
	if err != nil {
		w.system.failure = err
		panic(refusal.New(refusal.SystemObject, "the columns of %s cannot be read", name))
	}
	t := &table{Relation: &catalog.Relation{Name: name, Columns: columns}}
	w.systemTables.Store(name, t)
	return t
}

func (w *walker) systemFields(relation *catalog.Relation, entry *builtin.Entry, at syntax.Span) []field {
	w.spend(len(relation.Columns))
	fields := make([]field, len(relation.Columns))
	for i, c := range relation.Columns {
		v := w.systemValue(site{at: at.Start, name: relation.ColumnName(c.Name), inFrom: true}, entry.Column(c.Name, c.Kind))
		if c.Kind == catalog.KindUnknown && !v.hidden() && w.does(rowsAreValues) {
			v.shape = arrayShape // or else nothing that unnest takes
		}
		fields[i] = field{name: c.Name, value: v}
	}
	return fields
}

// systemValue gives a place the same source each time that it is walked, so that a recursive CTE settles.
func (w *walker) systemValue(at site, class builtin.Class) value {
	v, known := w.system.values[at]
	if !known {
		v = classedValue(at, class)
		if w.system.values == nil {
			w.system.values = map[site]value{}
		}
		w.system.values[at] = v
	}
	return v
}

func classedValue(at site, class builtin.Class) value {
	self := &column{name: at.name, class: catalog.Plain, allowed: true, isSystem: true, system: class, site: at}
	self.finding.State = catalog.Scanned
	v := value{sources: []*column{self}, size: oneColumn}
	switch class {
	case builtin.Definition, builtin.Statement:
		self.class, self.allowed, v.traits, v.shape = scrubbed, false, unvetted, textShape
	case builtin.Options, builtin.Tree, builtin.Statistic, builtin.Secret:
		self.class, self.allowed, v.traits, v.shape = catalog.Masked, false, mixed, shape(class)
		v.mask = catalog.MaskRedact
	default:
	}
	return v
}

// readSystem notes that the statement reads something of the server's.
func (w *walker) readSystem(class builtin.Class, name string) {
	w.system.read = true
	w.result.ReadsDefinitions = w.result.ReadsDefinitions || class == builtin.Definition || class == builtin.Size
	if class == builtin.Counter || class == builtin.Size && w.sizesTell() {
		w.named.add(Counters)
		w.addCause(Counts, name+" (counters can tell what was read)")
	}
}

// rowFilter is the condition on the rows that may be read: the entry's own, and that their database is served.
func (w *walker) rowFilter(entry *builtin.Entry, columns []catalog.Column) string {
	at := slices.IndexFunc(columns, func(c catalog.Column) bool { return entry.Column(c.Name, c.Kind) == builtin.Database })
	if at < 0 || len(w.catalog.OtherDatabases) == 0 {
		return w.filled(entry.SQL)
	}
	return w.dialect.QuoteName(columns[at].Name) + " IN (" + w.dialect.QuoteString(w.catalog.Database) +
		", 'information_schema', 'mysql', 'performance_schema', 'sys')"
}

// Telling reports whether a masked column decides which rows a table or one of its indexes holds, so that
// its size counts the rows with certain masked values.
func (a *Analyzer) Telling(relation *catalog.Relation) bool {
	t := a.table(relation.Name)
	keys := slices.Clone(t.PartitionKey)
	for _, ancestor := range ancestors(t) {
		keys = append(keys, ancestor.PartitionKey...)
		keys = append(keys, splittingKeys(t, true)...)
	}
	for _, index := range t.Indexes {
		if index.Predicate != "" {
			keys = append(keys, index.Predicate)
		}
	}
	if len(keys) == 0 && t.Kind != catalog.MaterializedView {
		return false
	}
	l, reader := a.lineage(t), a.keyReader(t)
	for _, key := range keys {
		v := reader.storedExpr(l, "("+key+")")
		reader.steer(&v, "key")
	}
	if t.Kind == catalog.MaterializedView {
		reader.takeOn(&l.readFacts)
	}
	return slices.ContainsFunc(reader.causes.items, func(cause Cause) bool {
		return cause.Class == catalog.Masked && (!cause.Unscanned || a.config.Finding(cause.Column).State != catalog.Unscanned)
	})
}

// systemCall analyses a call of a function that reads the server's own state.
func (w *walker) systemCall(s *scope, e *syntax.Expr, function builtin.Function) value {
	operands := w.operands(s, e, nil)
	if len(operands) > 0 && operands[0].systemClass() == builtin.Tree && e.Name == "pg_get_expr" {
		operands[0] = value{}
	}
	v := w.combine(s, e, operation{}, operands)
	w.readSystem(function.Class, e.Name+"()")
	if function.Class.Scrubbed() && !v.hidden() {
		name := catalog.ColumnName{Table: "pg_catalog", Column: e.Name}
		return w.systemRead(s, e, w.systemValue(site{at: e.Span.Start, name: name, inFrom: true}, function.Class))
	}
	v.size = oneColumn
	if function.Class.Scrubbed() {
		v.mask = catalog.MaskRedact
	}
	return v
}

// currentSetting analyses a call of current_setting whose argument is sure to name a harmless setting: a literal,
// or the name in a row of pg_settings, from which the others are left out.
func (w *walker) currentSetting(s *scope, e *syntax.Expr) (v value, isKnown bool) {
	if w.owner != nil || len(e.Args) == 0 || !all(e.Args[1:], isLiteral) || e.Clauses != nil || !w.does(showsSettings) ||
		w.misspelling(e) != "" || w.overloaded(e.Name, len(e.Args)) || w.trusted(e.Name) {
		return v, false
	}
	w.calls.add(e.Name)
	name := e.Args[0]
	if name.Kind == syntax.Cast && (name.Type.Name == "text" || name.Type.Name == "varchar") && name.Type.Modifiers == nil {
		name = name.Args[0]
	}
	if name.Kind == syntax.String {
		return w.setting(name.Name, e.Span), true
	}
	if name.Kind != syntax.Column {
		return v, false
	}
	found := w.column(s, name)
	return found.value, !found.several && slices.ContainsFunc(s.rows.sources, func(src source) bool {
		return src.table != nil && src.table.Name == catalog.Name{Schema: "pg_catalog", Table: "pg_settings"} &&
			found.first == &src.fields[0]
	})
}

// setting lets a statement read one of the server's settings, if it is listed as harmless.
func (w *walker) setting(name string, at syntax.Span) value {
	name = lowerASCII(name)
	for _, scope := range []string{"@@session.", "@@global.", "@@local.", "@@"} {
		name = strings.TrimPrefix(name, scope)
	}
	w.system.read = true
	place := site{name: catalog.ColumnName{Table: "settings", Column: name}}
	switch {
	case builtin.Fact(w.catalog.Engine, "settings").Lists(name):
		return w.systemValue(place, builtin.Plain)
	case builtin.Fact(w.catalog.Engine, "redacted").Lists(name):
		return w.systemValue(place, builtin.Secret)
	}
	panic(w.refusal(refusal.SystemObject, at, "the setting %s is not known to be harmless", shortened(name)).
		WithHint("ask the user for its value"))
}

// show analyses SHOW, DESCRIBE or PRAGMA. Its columns vary with the server, and are told apart by their labels.
func (w *walker) show(top scope, node *syntax.Show) {
	at := w.statement.Span
	entry := builtin.System(w.catalog.Engine, builtin.Shows, node.Form)
	switch {
	case entry == nil && w.does(showsSettings):
		w.setting(node.Form, at)
		entry = &builtin.Entry{Words: []string{"*"}}
	case entry == nil:
		panic(w.refusal(refusal.SystemObject, at, "this form of %s is not among those that are served", w.statement.Verb))
	case strings.HasPrefix(entry.SQL, "SELECT "):
		w.showBySelect(top, node, entry.SQL)
		return
	}
	database := cmp.Or(node.Database, w.catalog.Database)
	if len(node.Table) > 1 {
		database = node.Table[0].Text
	}
	switch {
	case builtin.SystemSchema(w.dialect, database) && !slices.Contains(w.catalog.OtherDatabases, database):
	case len(w.catalog.OtherDatabases) > 0 && !w.sameTable(database, w.catalog.Database):
		panic(w.refusal(refusal.DatabaseNotServed, at, "database %s is not served here", shortened(database)))
	case node.Table != nil:
		w.resolve(node.Table)
	}
	w.readSystem(entry.Class, "SHOW "+node.Form)
	w.result.Labelled, w.result.ReadsDefinitions = entry, strings.Contains(strings.Join(entry.Words, ""), ":definition")
	result := &catalog.Relation{Name: catalog.Name{Table: node.Form}}
	for _, word := range entry.Words {
		name, _, _ := strings.Cut(word, ":")
		result.Columns = append(result.Columns, catalog.Column{
			Name: strings.Replace(name, "*", database, 1),
		})
	}
	if node.Where != nil && holdsSubquery(node.Where) {
		panic(w.refusal(refusal.UnsupportedSyntax, node.Where.Span, "the filter of SHOW takes no subquery").
			WithHint("select from information_schema"))
	}
	if node.Where != nil {
		top.rows = rowsOf(source{fields: w.systemFields(result, entry, at)})
		w.condition(top.in(inWhere), node.Where)
	}
	filter := w.rowFilter(entry, result.Columns)
	switch {
	case filter == "":
	case node.Where != nil:
		w.system.edits.add(insertion(node.FilterAt+len("WHERE"), " IF("+filter+", "), insertion(at.End, ", 0)"))
	case node.FilterAt < at.End:
		w.system.edits.add(insertion(node.FilterAt, " WHERE "+filter+" AND "+w.dialect.QuoteName(result.Columns[0].Name)+" "))
	default:
		w.system.edits.add(insertion(at.End, " WHERE "+filter))
	}
}

// showBySelect runs a query in place of a form that has no other way to leave rows out.
func (w *walker) showBySelect(top scope, node *syntax.Show, sql string) {
	argument := ""
	if node.Table != nil {
		argument = node.Table.Last().Text
	}
	w.sql = strings.NewReplacer("{form}", node.Form, "{table}", w.dialect.QuoteString(argument)).Replace(sql)
	statement, err := syntax.Parse(w.dialect, w.sql)
	if err != nil || node.FilterAt < w.statement.Span.End {
		panic(refusal.New(refusal.UnsupportedSyntax, "this form of %s takes no filter", w.statement.Verb))
	}
	w.outputs(w.query(top, statement.Query))
}
