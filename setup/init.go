package setup

import (
	"errors"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/setup/agents"
)

const exampleConfig = configHead + `
# Add a profile with "locksql profile add", or edit this one:
#
# [profiles.dev]
# engine = "postgres"    # postgres, mysql, mariadb, or sqlite with path = "app.db"
# host = "127.0.0.1"
# user = "reader"
# database = "app"
# credentials = "ask"    # the console asks for the password
# tier = "read"
# production = false
`

// Init wires agents to a project, and gives it a config if it has none.
func Init(dialog *Dialog, entry agents.Entry, chosen []agents.Agent) error {
	path, err := entry.Project.Config()
	if err != nil {
		return err
	}
	_, present, err := path.ReadIfPresent()
	if err == nil && !present {
		if err = path.Write([]byte(exampleConfig), 0o644); err == nil {
			dialog.Say("created  %s", path.Name)
		}
	}
	if err = errors.Join(err, Wire(dialog, entry, chosen)); err == nil {
		dialog.Say("\nNext: `locksql profile add` for each database, then `locksql console`, " +
			"or `lox add locksql NAME` and `lox run`.")
	}
	return err
}

// Wire writes each agent's files, and says what happened to them. One that fails does not stop the others.
func Wire(dialog *Dialog, entry agents.Entry, chosen []agents.Agent) (failures error) {
	for _, agent := range chosen {
		changes, err := agent.Wire(entry)
		for _, change := range changes {
			dialog.Say("%-8s %s", change.Outcome, change.File)
		}
		if err == nil {
			dialog.Say("%s: %s", agent.Title, agent.Note(entry))
			if err := agent.Stale(entry.Project); err != nil {
				dialog.Say("▲ %v: delete that entry, and run this again", err)
			}
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// OfferWiring asks once about the installed agents that the project, or outside one the account, does not have yet.
// A file that cannot be edited is reported, and the others are still written.
func OfferWiring(dialog *Dialog, project files.Project) error {
	unwired := agents.Unwired(project)
	if len(unwired) == 0 || !dialog.Confirm("Add locksql to "+agents.Titles(unwired)+" "+agents.Scope(project)+"?", true) {
		return dialog.Err
	}
	entry, err := agents.NewEntry(project)
	if err == nil {
		err = Wire(dialog, entry, unwired)
	}
	if err != nil {
		dialog.Say("▲ %v", err)
	}
	return nil
}
