package syntax

// ParseView reads a view's query as the engine stores it.
func ParseView(d Dialect, definition string) (*Query, error) {
	return run(d, definition, true, (*parser).query)
}

// ParseExpr reads a generated column, row policy or partition key as the engine stores it.
func ParseExpr(d Dialect, definition string) (*Expr, error) {
	return run(d, definition, true, (*parser).expr)
}

// SQLiteViewQuery cuts the query out of a stored CREATE VIEW.
func SQLiteViewQuery(create string) (string, error) {
	return run(SQLite, create, true, func(p *parser) string {
		p.expect("CREATE")
		return p.textAfter("AS")
	})
}

// SQLiteGenerated maps each generated column of a stored CREATE TABLE to its expression.
func SQLiteGenerated(create string) (map[string]string, error) {
	return run(SQLite, create, true, func(p *parser) map[string]string {
		generated := map[string]string{}
		p.expect("CREATE")
		p.skipTo("(")
		for more := p.accept("("); more; more = p.accept(",") {
			name := p.dialect.decode(p.tok.kind, p.raw(p.tok))
			// Outside brackets, a definition has AS nowhere else.
			p.skipTo(", ) AS")
			if p.acceptAll("AS", "(") {
				start := p.here()
				p.skipTo(")")
				generated[name] = p.sql[start:p.since(start).End]
				p.advance()
				p.skipTo(", )")
			}
		}
		p.expect(")")
		p.seek(len(p.tokens))
		return generated
	})
}

// SQLiteChecks cuts the CHECK expressions out of a stored CREATE TABLE.
func SQLiteChecks(create string) ([]string, error) {
	return run(SQLite, create, true, func(p *parser) (checks []string) {
		for p.tok.kind != endOfText {
			if p.acceptAll("CHECK", "(") {
				start := p.here()
				p.skipTo(")")
				checks = append(checks, p.sql[start:p.since(start).End])
			} else {
				p.advance()
			}
		}
		return checks
	})
}

// SQLiteReplacingKeys lists the columns of each key that a stored CREATE TABLE marks ON CONFLICT REPLACE.
func SQLiteReplacingKeys(create string) ([][]string, error) {
	return run(SQLite, create, true, func(p *parser) (keys [][]string) {
		name := func() string { return p.dialect.decode(p.tok.kind, p.raw(p.tok)) }
		p.skipTo("(")
		for more := p.accept("("); more; more = p.accept(",") {
			column := []string{name()}
			for p.skipTo(", ) UNIQUE PRIMARY"); p.acceptAny("UNIQUE PRIMARY"); p.skipTo(", ) UNIQUE PRIMARY") {
				key := column
				p.accept("KEY")
				p.acceptAny("ASC DESC")
				if p.is("(") {
					for key = nil; p.acceptAny("( ,"); p.skipTo(", )") {
						key = append(key, name())
					}
					p.expect(")")
				}
				if p.acceptAll("ON", "CONFLICT", "REPLACE") {
					keys = append(keys, key)
				}
			}
		}
		p.seek(len(p.tokens))
		return keys
	})
}

// SQLiteTrigger reads the head of a stored CREATE TRIGGER: its event, the columns of UPDATE OF, and INSTEAD OF.
func SQLiteTrigger(create string) (event string, columns []string, instead bool) {
	_, _ = run(SQLite, create, true, func(p *parser) bool {
		p.skipTo("INSERT UPDATE DELETE")
		event, instead = p.tok.key, p.previous().key == "OF"
		for p.advance(); p.acceptAny("OF ,"); p.advance() {
			columns = append(columns, p.dialect.decode(p.tok.kind, p.raw(p.tok)))
		}
		return true
	})
	return event, columns, instead
}

// SQLiteIndexPredicate cuts the condition out of the stored CREATE INDEX of a partial index.
func SQLiteIndexPredicate(create string) (string, error) {
	return run(SQLite, create, true, func(p *parser) string { return p.textAfter("WHERE") })
}

// textAfter takes all that follows a keyword.
func (p *parser) textAfter(key string) string {
	p.skipTo(key)
	p.expect(key)
	start := p.here()
	p.seek(len(p.tokens))
	return p.sql[start:p.since(start).End]
}

// skipTo moves to the first of the listed keys that no further bracket encloses.
func (p *parser) skipTo(keys string) {
	for p.tok.kind != endOfText && !listed(p.tok.key, keys) {
		p.seek(max(p.index, int(p.tok.closer)) + 1)
	}
}
