package machine

import (
	"context"
	"strings"

	"github.com/locksql/locksql/internal/system"
)

// listedRights reads the entry as ls words it: "list" and "search" on a folder, "read" on a file.
func listedRights(path string, uid int) (listed rights, found bool) {
	output, _ := tool(context.Background(), "ls", "-led", path)
	_, entry, found := strings.Cut(output, ": user:"+system.Name(uid)+" allow ")
	entry, _, _ = strings.Cut(entry, "\n")
	for word := range strings.SplitSeq(entry, ",") {
		listed |= map[string]rights{"list": read, "read": read, "search": search, "execute": search}[word]
	}
	return listed, found
}

// setRights adds to the console account's entry; no rights remove it.
func setRights(path string, accounts system.Accounts, granted rights) error {
	change := "+a"
	words := map[rights]string{read: "read", search: "execute", read | search: "read,execute"}[granted&(read|search)]
	if granted == 0 {
		change, words = "-a", "read,execute"
	}
	_, err := tool(context.Background(), "chmod", change, "user:"+accounts.ServiceUser+" allow "+words, path)
	return err
}
