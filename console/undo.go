package console

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/undo"
)

const listedChanges = 15

// openChanges keeps rows on disk only where the agent cannot read them.
func (c *console) openChanges() (*undo.Store, error) {
	if !c.Isolation.Separated {
		return &undo.Store{}, nil
	}
	dir, err := files.StateFile("undo", c.Project.StateID()+"-"+c.Profile)
	if err != nil {
		return nil, err
	}
	store, err := undo.OpenStore(dir)
	if err != nil {
		c.screen.Say(ticket.Warning, "some changes cannot be undone: "+err.Error())
	}
	for _, change := range store.List() {
		if change.Unconfirmed && change.UndoneBy == "" {
			text := "nobody saw the commit of change " + change.ID + " end, so it may or may not have happened; :undo lists it"
			c.screen.Say(ticket.Warning, text)
			c.note(audit.Record{Event: audit.Notice, Change: change.ID, Warnings: []string{text}})
		}
	}
	return store, nil
}

// undo lists the recent changes, or opens a ticket to undo one, by its id or its number in the last list.
func (c *console) undo(ctx context.Context, id string) {
	if id == "" {
		c.listChanges()
		return
	}
	number, _ := strconv.Atoi(id)
	if number >= 1 && number <= len(c.listed) {
		id = c.listed[number-1].ID
	}
	human := ticket.Requester{Principal: ticket.Principal{Kind: ticket.Account, ID: os.Getuid()}, PID: os.Getpid(), Program: "console"}
	call := proxy.Call{Caller: human, FromHuman: true, Wait: screen.Patience, Waiting: func(string) {}}
	c.spawn(func() {
		_, err := c.gate.Changes.Undo(ctx, call, id, "")
		if err != nil {
			c.tell(ticket.Warning, "not undone: "+err.Error())
		} else {
			c.tell(ticket.Normal, "change "+id+" is undone")
		}
	})
}

func (c *console) listChanges() {
	c.listed = c.gate.Changes.List()
	c.listed = c.listed[:min(len(c.listed), listedChanges)]
	var lines []terminal.Line
	for i, change := range slices.Backward(c.listed) {
		state := terminal.Plain.Span("")
		switch {
		case change.UndoneBy != "":
			state = terminal.Green.Span(" · undone")
		case change.NotKept != "":
			state = terminal.Yellow.Span(" · cannot be undone: " + change.NotKept)
		case change.Unconfirmed:
			state = terminal.Yellow.Span(" · may not have happened")
		}
		about := fmt.Sprint(change.Time.Local().Format(time.DateTime), " · ", terminal.Count(change.Affected, "row"), " · ", change.ID)
		sql := screen.Field(terminal.Plain.Span(""), 2, terminal.Plain.Span(change.SQL))
		sql.MaxRows = 2
		lines = append(lines, screen.Field(terminal.Bold.Span(strconv.Itoa(i+1)), 2, terminal.Dim.Span(about), state), sql)
	}
	hint := terminal.Count(len(c.listed), "recent change") + "; :undo NUMBER or :undo ID asks to undo one"
	c.screen.Reply(append(lines, terminal.Dim.Line(hint))...)
}
