package machine

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

// The kernel's form of a POSIX ACL. It is written directly, as few machines have setfacl.
const (
	aclAttribute = "system.posix_acl_access"
	aclVersion   = 2
	noID         = 1<<32 - 1

	tagOwner, tagUser, tagOwningGroup, tagGroup, tagMask, tagOther = 0x01, 0x02, 0x04, 0x08, 0x10, 0x20
)

type aclEntry struct {
	Tag    uint16
	Rights rights
	ID     uint32
}

// readACL returns a file's entries as they take effect: with the mask applied, and left out.
func readACL(path string) ([]aclEntry, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return nil, err
	}
	mode, data := rights(stat.Mode), make([]byte, 64<<10)
	mask := mode >> 3 & 7
	size, err := unix.Getxattr(path, aclAttribute, data)
	if err != nil {
		return []aclEntry{{tagOwner, mode >> 6 & 7, noID}, {tagOwningGroup, mask, noID}, {tagOther, mode & 7, noID}}, nil
	}
	entries := make([]aclEntry, (size-4)/binary.Size(aclEntry{}))
	_, err = binary.Decode(data[4:size], binary.LittleEndian, entries)
	for i, entry := range entries {
		if entry.masked() {
			entries[i].Rights &= mask
		}
	}
	return slices.DeleteFunc(entries, func(entry aclEntry) bool { return entry.Tag == tagMask }), err
}

func (e aclEntry) masked() bool { return e.Tag&(tagUser|tagOwningGroup|tagGroup) != 0 }

func (e aclEntry) names(uid int) bool { return e.Tag == tagUser && int(e.ID) == uid }

func listedRights(path string, uid int) (rights, bool) {
	entries, _ := readACL(path)
	for _, entry := range entries {
		if entry.names(uid) {
			return entry.Rights, true
		}
	}
	return 0, false
}

// setRights replaces the console account's entry; no rights remove it.
func setRights(path string, accounts system.Accounts, granted rights) error {
	// An ACL carries the mode. Were a folder swapped for a link between the read and
	// the write, root would give an agent's mode to any file: so hold one file for both.
	held, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer held.Close()
	handle := fmt.Sprintf("/proc/self/fd/%d", held.Fd())
	if reached, err := os.Readlink(handle); err != nil || reached != path {
		return cmp.Or(err, fmt.Errorf("a folder above %s %w", path, files.ErrLink))
	}
	entries, err := readACL(handle)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry aclEntry) bool { return entry.names(accounts.ConsoleUID) })
	if granted != 0 {
		entries = append(entries, aclEntry{tagUser, granted, uint32(accounts.ConsoleUID)})
	}
	const inEveryMode = 3
	mask := (aclEntry{Tag: tagMask, ID: noID})
	if len(entries) > inEveryMode {
		for _, entry := range entries {
			if entry.masked() {
				mask.Rights |= entry.Rights
			}
		}
		entries = append(entries, mask)
	}
	slices.SortFunc(entries, func(a, b aclEntry) int { return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.ID, b.ID)) })
	data, err := binary.Append(binary.LittleEndian.AppendUint32(nil, aclVersion), binary.LittleEndian, entries)
	if err != nil {
		return err
	}
	return unix.Setxattr(handle, aclAttribute, data, 0)
}
