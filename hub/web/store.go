package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/files"
)

const (
	storeVersion = 1
	// maxTokens bounds the links and sign-ins that are kept. The oldest makes room.
	maxTokens = 256
)

// Store is the file of a hub's passkeys, links and sign-ins. A running page reads it for each request.
type Store struct {
	data server.Data
	path files.Path
}

// StoreOf returns the store in a hub's folder.
func StoreOf(data server.Data) Store { return Store{data, data.File("web.json")} }

type stored struct {
	Version int `json:"version"`
	// URL is where the page was last served.
	URL      string    `json:"url"`
	Passkeys []Passkey `json:"passkeys"`
	Tokens   []token   `json:"tokens"`
}

// Passkey is an approver. It holds nothing secret.
type Passkey struct {
	Name string `json:"name"`
	// Host is the only host name at which it works.
	Host           string    `json:"host"`
	Enrolled       time.Time `json:"enrolled"`
	Used           time.Time `json:"used"`
	ID             []byte    `json:"credential_id"`
	UserID         []byte    `json:"user_id"`
	PublicKey      []byte    `json:"public_key"`
	SignCount      uint32    `json:"sign_count"`
	BackupEligible bool      `json:"backup_eligible"`
	Locks          Reach     `json:"locks,omitempty"`
}

// Reach is the locks that an approver may see and decide. With none named, it is all of them.
type Reach []string

func (r Reach) has(lock string) bool { return len(r) == 0 || slices.Contains(r, lock) }

// purpose is what a token is good for.
type purpose string

const (
	enrolment purpose = "enrol"
	signIn    purpose = "sign-in"
)

var lifetimes = map[purpose]time.Duration{enrolment: 15 * time.Minute, signIn: 8 * time.Hour}

// token is a link or a sign-in, of which only the hash is kept.
type token struct {
	Hash    string  `json:"hash"`
	Purpose purpose `json:"purpose"`
	// Passkey is empty where a link alone signs in, or leaves the name to the human.
	Passkey string    `json:"passkey"`
	Expires time.Time `json:"expires"`
	Locks   Reach     `json:"locks,omitempty"`
}

func (s Store) read() (*stored, error) {
	saved, err := files.ReadState[stored](s.path, storeVersion)
	if err == nil {
		saved.dropExpired()
	}
	return saved, err
}

func (s Store) update(change func(*stored) error) error {
	return files.UpdateState(s.path, storeVersion, func(saved *stored) error {
		saved.Version = storeVersion
		saved.dropExpired()
		return change(saved)
	})
}

func (s *stored) dropExpired() {
	s.dropTokens(func(t token) bool { return time.Now().After(t.Expires) })
}

// Passkeys lists the passkeys in the order of their enrolment.
func (s Store) Passkeys() ([]Passkey, error) {
	saved, err := s.read()
	if err != nil {
		return nil, err
	}
	return saved.Passkeys, nil
}

// Invite returns the link that enrols a passkey under this name.
func (s Store) Invite(name string, locks Reach) (link string, err error) {
	err = s.update(func(saved *stored) error {
		if saved.URL == "" {
			return errors.New("the page has never been served from here: start it with --web first")
		}
		pinned, err := s.data.Locks()
		if err != nil {
			return err
		}
		for _, lock := range locks {
			if pinned[lock] == nil {
				return fmt.Errorf("the hub serves no lock called %q", lock)
			}
		}
		link = saved.link(enrolment, name, locks)
		return saved.checkName(name)
	})
	return link, err
}

// Remove forgets a passkey, and ends its sign-ins and any link for its name.
func (s Store) Remove(name string) error {
	return s.update(func(saved *stored) error {
		before := len(saved.Passkeys) + len(saved.Tokens)
		saved.Passkeys = slices.DeleteFunc(saved.Passkeys, func(k Passkey) bool { return strings.EqualFold(k.Name, name) })
		saved.dropTokens(func(t token) bool { return strings.EqualFold(t.Passkey, name) })
		if len(saved.Passkeys)+len(saved.Tokens) == before {
			return fmt.Errorf("no passkey is called %q", name)
		}
		return nil
	})
}

var namePattern = regexp.MustCompile(`^[\pL\pN]([\pL\pM\pN .@_'-]{0,62}[\pL\pM\pN])?$`)

func (s *stored) checkName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("a passkey's name is up to 64 letters and digits, with spaces or . @ _ ' - between them")
	}
	if slices.ContainsFunc(s.Passkeys, func(k Passkey) bool { return strings.EqualFold(k.Name, name) }) {
		return fmt.Errorf("a passkey is already called %q", name)
	}
	return nil
}

func (s *stored) passkeysAt(host string) []Passkey {
	return slices.DeleteFunc(slices.Clone(s.Passkeys), func(k Passkey) bool { return k.Host != host })
}

func (s *stored) dropTokens(drop func(token) bool) { s.Tokens = slices.DeleteFunc(s.Tokens, drop) }

func (s *stored) issue(use purpose, passkey string, locks Reach) string {
	secret := rand.Text()
	s.Tokens = append(s.Tokens[max(len(s.Tokens)+1-maxTokens, 0):], token{
		Hash: protocol.Hash([]byte(secret)), Purpose: use, Passkey: passkey, Expires: time.Now().Add(lifetimes[use]),
		Locks: locks,
	})
	return secret
}

// link puts its token in the fragment, which reaches no proxy and no preview of the link.
func (s *stored) link(use purpose, passkey string, locks Reach) string {
	return s.URL + "/#" + s.issue(use, passkey, locks)
}
