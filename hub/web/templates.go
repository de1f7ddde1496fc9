package web

import (
	"html/template"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"tone": func(t ticket.Tone) string { return []string{"normal", "dim", "warning", "danger"}[t] },
		"style": func(s terminal.Style) string {
			return []string{"normal", "dim", "bold", "good", "warning", "danger", "accent", "pill alarm"}[s]
		},
		"number":  number,
		"count":   count,
		"seconds": func(n int64) string { return policy.ShortDuration(roundUp(time.Duration(n) * time.Second)) },
		"add":     func(a, b int) int { return a + b },
		"list":    func(items ...string) []string { return items },
		"start": func(text string) string {
			return terminal.Cut(strings.Join(strings.Fields(terminal.Head(text, 1000)), " "), 200)
		},
		"head":  func(text string) string { return terminal.Cut(text, 2000) },
		"join":  strings.Join,
		"split": strings.Split,
		"base":  filepath.Base,
	}).ParseFS(embedded, "templates/*"))
})

// number takes a whole number of any type, since templates cannot convert.
func number(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func count(n any, noun string) string {
	if number(n) == "1" {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func roundUp(d time.Duration) time.Duration { return (d + time.Minute - 1).Truncate(time.Minute) }
