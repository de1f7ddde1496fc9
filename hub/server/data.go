package server

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/files"
)

// Data is the folder in which a hub keeps its key, its locks and its tickets.
type Data string

// hubsFolder holds this account's hubs, in its state.
const hubsFolder = "lox"

// DataOf is the folder of a project's hub or, for the zero project, of `lox hub`.
func DataOf(project files.Project) (Data, error) {
	path, err := files.StateFile(hubsFolder, project.StateID())
	return Data(path.String()), err
}

// Used lists this account's hubs that have run: one that was only set up has no store.
func Used() (hubs []Data, _ error) {
	parent, err := files.StateFile(hubsFolder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(parent.String())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		data := Data(filepath.Join(parent.String(), entry.Name()))
		if _, err := os.Stat(data.database()); entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			hubs = append(hubs, data)
		}
	}
	return hubs, nil
}

// Locks holds the pinned key of each instance.
type Locks map[string]ed25519.PublicKey

// File names one of the folder's files.
func (d Data) File(name string) files.Path {
	return files.Path{Base: string(d), Name: name, Trusted: true}
}

func (d Data) database() string { return filepath.Join(string(d), "hub.db") }

// PublicKeyFile is the file that consoles pin.
func (d Data) PublicKeyFile() string { return d.File("hub-keys.pub").String() }

// Key returns the hub's key, and makes it on first use.
func (d Data) Key() (key ed25519.PrivateKey, err error) {
	err = d.File("hub.key").Update(0o600, func(old []byte) ([]byte, error) {
		if old != nil {
			key, err = parsePrivateKey(old)
			return old, err
		}
		if _, key, err = ed25519.GenerateKey(nil); err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.File("hub.key"), err)
	}
	return key, d.File("hub-keys.pub").Write([]byte(protocol.FormatKey(protocol.Public(key))+"\n"), 0o644)
}

func parsePrivateKey(text []byte) (ed25519.PrivateKey, error) {
	block, _ := pem.Decode(text)
	if block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		key, ok := parsed.(ed25519.PrivateKey)
		if ok {
			return key, nil
		}
	}
	return nil, errors.New("it is not an Ed25519 key in PKCS#8 PEM")
}

const locksVersion = 1

type locksFile struct {
	Version int               `json:"version"`
	Locks   map[string]pinned `json:"locks"`
}

type pinned struct {
	PublicKey string `json:"public_key"`
}

// Locks reads the locks that the hub serves.
func (d Data) Locks() (Locks, error) {
	text, _, err := d.File("locks.json").ReadIfPresent()
	if err != nil {
		return nil, err
	}
	return d.parseLocks(text)
}

// ChangeLocks rewrites the locks that the hub serves. A running hub follows within a second.
func (d Data) ChangeLocks(change func(Locks) error) error {
	return d.File("locks.json").Update(0o600, func(old []byte) ([]byte, error) {
		locks, err := d.parseLocks(old)
		if err == nil {
			err = change(locks)
		}
		if err != nil {
			return nil, err
		}
		file := locksFile{Version: locksVersion, Locks: map[string]pinned{}}
		for instance, key := range locks {
			file.Locks[instance] = pinned{protocol.FormatKey(key)}
		}
		text, err := json.MarshalIndent(file, "", "  ")
		return append(text, '\n'), errors.Join(err, locks.check())
	})
}

func (d Data) parseLocks(text []byte) (Locks, error) {
	var file locksFile
	text, err := files.Text(text)
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &file)
	}
	if file.Version > locksVersion {
		err = errNewer
	}
	locks := Locks{}
	for instance, lock := range file.Locks {
		key, badKey := protocol.ParseKey(lock.PublicKey)
		locks[instance], err = key, errors.Join(err, badKey)
	}
	if err = errors.Join(err, locks.check()); err != nil {
		return nil, fmt.Errorf("%s: %w", d.File("locks.json"), err)
	}
	return locks, nil
}

func (l Locks) check() error {
	owners := map[string]string{}
	for instance, key := range l {
		if err := protocol.CheckInstance(instance); err != nil {
			return err
		}
		other, shared := owners[string(key)]
		if shared {
			return fmt.Errorf("%s and %s have the same key, and each lock needs its own", other, instance)
		}
		owners[string(key)] = instance
	}
	return nil
}

// Create makes the folder, and refuses one that another account could read or change.
func (d Data) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	info, err := os.Stat(string(d))
	if err == nil && (info.Mode()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		return fmt.Errorf("%s holds the hub's key, and must be this account's alone (chmod 700)", d)
	}
	return err
}
