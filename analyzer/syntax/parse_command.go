package syntax

func (p *parser) command(s *Statement) { p.unexpected("SELECT") }
