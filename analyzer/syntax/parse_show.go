package syntax

import "strings"

// Show is SHOW, MySQL's DESCRIBE or SQLite's PRAGMA. Which forms exist is the analyzer's to know.
type Show struct {
	// Form is the words that say what is shown, in lower case and joined by _, or a PostgreSQL setting.
	Form string
	// Table is the relation that is shown, and Database the one that the statement names in any way.
	Table    Path
	Database string
	// FilterAt is where LIKE or WHERE stands, or else the end of the statement.
	FilterAt int
	Where    *Expr
}

var settingPhrases = map[string]string{
	"time_zone": "timezone", "transaction_isolation_level": "transaction_isolation",
}

// show returns nil, having read nothing, for a statement of another kind.
func (p *parser) show() *Show {
	if !listed(p.tok.key, "SHOW DESCRIBE DESC PRAGMA") {
		return nil
	}
	s := &Show{}
	switch {
	case p.has(pragmas) && p.is("PRAGMA") && p.peek(2).key != "=":
		p.advance()
		s.Form = lower(p.path().Last().Text)
		if p.is("(") {
			s.Table = Path{bracketed(p, (*parser).anyName)}
		}
	case p.has(showForms) && p.acceptAny("DESCRIBE DESC"):
		s.Form, s.Table = "columns", p.path()
		if p.tok.kind != endOfText {
			p.anyName()
		}
	case p.has(showForms) && p.accept("SHOW"):
		p.showForm(s)
	case p.has(showSettings) && p.is("SHOW") && !listed(p.peek(1).key, "TABLES DATABASES SCHEMAS COLUMNS FIELDS FULL"):
		for p.advance(); p.tok.kind != endOfText; {
			s.Form += lower(p.label().Text)
			if p.accept(".") {
				s.Form += "."
			} else if p.tok.kind != endOfText {
				s.Form += "_"
			}
		}
		if settingPhrases[s.Form] != "" {
			s.Form = settingPhrases[s.Form]
		}
	default:
		return nil
	}
	s.FilterAt = p.here()
	if p.accept("LIKE") {
		p.text()
	} else {
		s.Where = p.exprAfter("WHERE")
	}
	return s
}

func (p *parser) showForm(s *Show) {
	var words []string
	for p.acceptAny("FULL EXTENDED GLOBAL SESSION LOCAL STORAGE") {
	}
	if p.accept("CREATE") {
		object := lower(p.expectKind(TokenWord, "a kind of object"))
		p.acceptAll("IF", "NOT", "EXISTS")
		name := p.path()
		switch s.Form = "create_" + object; {
		case object == "table" || object == "view":
			s.Table = name
		case len(name) > 1 || object == "database" || object == "schema":
			s.Database = name[0].Text
		}
		return
	}
	for p.tok.kind == TokenWord && !listed(p.tok.key, "FROM IN LIKE WHERE") {
		words = append(words, lower(p.label().Text))
	}
	p.acceptAll("(", ")")
	s.Form = strings.Join(words, "_")
	if listed(s.Form, "columns fields index indexes keys") {
		p.expectAny("FROM IN")
		s.Table = p.path()
	}
	if p.acceptAny("FROM IN") {
		database := p.label()
		s.Database = database.Text
		if s.Table != nil {
			s.Table = Path{database, s.Table.Last()}
		}
	}
}
