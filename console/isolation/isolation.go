// Package isolation decides whether a process that holds secrets may start: in
// an account of its own, on a terminal that no agent can read or type into.
package isolation

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/proxy/socket"
)

// Request is what the human asked for on the command line.
type Request struct {
	SameUser bool
	// AllowedUIDs is a list with commas.
	AllowedUIDs string
}

// Isolation is how a console stands apart from the agent.
type Isolation struct {
	// Separated says that the console runs in an account of its own.
	Separated bool
	Place     socket.Place
	Access    socket.Access
	Display   Display
	// Clients says in words who may connect to a separated console.
	Clients string
}

// SameUser is no isolation: the console serves its own account, and no production profile.
func SameUser() Isolation {
	return Isolation{Place: socket.OwnPlace(), Access: socket.SameUser(), Display: CurrentDisplay()}
}

// Check is the isolation of the calling process. It fails with a *wrongAccount
// outside the console account.
func Check(request Request) (Isolation, error) {
	if request.SameUser {
		if request.AllowedUIDs != "" {
			return Isolation{},
				errors.New("--allowed-uids needs the console account: with --same-user, only this account can connect")
		}
		return SameUser(), nil
	}
	accounts, err := load(request)
	if err != nil {
		return Isolation{}, err
	}
	if os.Geteuid() != accounts.ConsoleUID {
		return Isolation{}, &wrongAccount{accounts}
	}
	if accounts.IsClient(accounts.ConsoleUID) {
		return Isolation{}, seeDoctor(fmt.Errorf("the console account %s is itself in %s or among the allowed uids",
			accounts.ServiceUser, accounts.ClientGroup))
	}
	if err := errors.Join(CheckSession(accounts), checkHome(accounts)); err != nil {
		return Isolation{}, err
	}
	place := socket.SharedPlace(accounts.Config, accounts.ConsoleUID)
	if _, err := accounts.CheckSocketDir(place.Dir); err != nil {
		return Isolation{}, seeDoctor(err)
	}
	display := CurrentDisplay()
	if display == X11 && accounts.RefuseX11 {
		return Isolation{}, fmt.Errorf("%s refuses X11: %s", system.File, X11Risk)
	}
	admit := func(peer socket.Peer) bool { return peer.UID == accounts.ConsoleUID || accounts.IsClient(peer.UID) }
	return Isolation{
		Separated: true, Place: place, Access: socket.Access{Mode: 0o660, Admit: admit},
		Display: display, Clients: describeClients(accounts),
	}, nil
}

func load(request Request) (system.Accounts, error) {
	accounts, err := system.LoadAccounts()
	if errors.Is(err, system.ErrNotInstalled) {
		return accounts, errors.New("the console needs an account of its own, " +
			"where the agent can neither read it nor type into it: run `locksql setup`.\n" +
			"To try locksql on a profile that is not production, add --same-user. `locksql doctor` checks the set-up")
	}
	if err != nil {
		return accounts, seeDoctor(err)
	}
	if request.AllowedUIDs == "" {
		return accounts, nil
	}
	for text := range strings.SplitSeq(request.AllowedUIDs, ",") {
		uid, err := system.ParseUID(strings.TrimSpace(text))
		if uid == accounts.ConsoleUID {
			err = errors.New("the console's own uid cannot be an agent's")
		}
		if err != nil {
			return accounts, fmt.Errorf("--allowed-uids: %w", err)
		}
		accounts.AllowedUIDs = append(accounts.AllowedUIDs, uid)
	}
	return accounts, nil
}

func seeDoctor(err error) error {
	return fmt.Errorf("%w\n`locksql doctor` says how to repair the set-up", err)
}

// checkHome catches an environment that was carried over from another account.
func checkHome(accounts system.Accounts) error {
	for _, find := range []func() (string, error){files.StateDir, files.ConfigDir} {
		dir, err := find()
		if err == nil {
			err = system.Guarded(dir, accounts.ConsoleUID)
		}
		if err != nil {
			return fmt.Errorf(
				"the console's own files would not be safe: %w; check HOME, XDG_STATE_HOME and XDG_CONFIG_HOME", err)
		}
	}
	return nil
}

func describeClients(accounts system.Accounts) string {
	text := "the group " + accounts.ClientGroup
	uids := slices.Compact(slices.Sorted(slices.Values(accounts.AllowedUIDs)))
	if len(uids) > 0 {
		text += fmt.Sprintf(", and uids %v if they run with gid %d", uids, accounts.ClientGID)
	}
	return text
}
