package web

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	authn "github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/ticket"
)

// challengeLife is how long the human has to touch their passkey.
const challengeLife = 3 * time.Minute

var errSignedOut = errors.New("you are no longer signed in")

func (p *Page) linkSignsIn(s *stored) bool { return p.SameUser && len(s.Passkeys) == 0 }

// tokenOf returns the valid token that a request bears, or the zero token. It comes in a header, because
// browsers send a cookie to every port of a host, and so to any development server that the agent has written.
func (p *Page) tokenOf(r *http.Request, s *stored) token {
	hash := protocol.Hash([]byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
	for _, t := range s.Tokens {
		if t.Hash == hash && (t.Purpose == enrolment || t.Passkey != "" || p.linkSignsIn(s)) {
			return t
		}
	}
	return token{}
}

// ceremony is the error that asks the browser to send a request again, with a passkey's answer to Challenge.
type ceremony struct {
	Nonce     string
	Challenge []byte
	// Passkeys are the ids of those that may sign. User and UserID are set for an enrolment.
	Passkeys [][]byte
	User     string
	UserID   []byte
}

func (*ceremony) Error() string { return "this needs your passkey" }

// challenge stands for all of a request: for a decision, the ticket's hash and the answer. The nonce tells when it
// lapses, so nothing is kept for a browser until its signature has passed.
func (p *Page) challenge(a *action, nonce string) []byte {
	mac := hmac.New(sha256.New, []byte(p.secret))
	_, _ = fmt.Fprintf(mac, "%q %q %q %s", nonce, a.token.Hash, a.URL.Path, a.body)
	return mac.Sum(nil)
}

// prove has check verify the passkey's answer that a request bears. Without one, it returns ask as the error.
func (p *Page) prove(a *action, ask *ceremony, check func(session webauthn.SessionData, proof []byte) error) error {
	nonce, proof := a.Header.Get("Lox-Nonce"), a.Header.Get("Lox-Proof")
	if proof == "" {
		ask.Nonce = time.Now().Add(challengeLife).UTC().Format(time.RFC3339) + " " + rand.Text()
		ask.Challenge = p.challenge(a, ask.Nonce)
		return ask
	}
	stamp, _, _ := strings.Cut(nonce, " ")
	lapses, _ := time.Parse(time.RFC3339, stamp)
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(p.spent, func(_ string, lapses time.Time) bool { return now.After(lapses) })
	if now.After(lapses) || !p.spent[nonce].IsZero() {
		return errors.New("that signature is too old, or has been used: try again")
	}
	err := check(webauthn.SessionData{
		Challenge: authn.URLEncodedBase64(p.challenge(a, nonce)).String(), UserID: ask.UserID,
		UserVerification: authn.VerificationRequired, CredParams: webauthn.CredentialParametersDefault(),
	}, []byte(proof))
	if err != nil {
		return fmt.Errorf("the passkey was not accepted: %w", err)
	}
	p.spent[nonce] = lapses
	return nil
}

// signer returns the name of the passkey that signed a request. Only the one that is signed in may, if one is.
func (p *Page) signer(a *action) (name string, err error) {
	err = p.store.update(func(s *stored) error {
		ask := &ceremony{}
		for _, key := range s.passkeysAt(p.origin.Hostname()) {
			if a.token.Purpose != signIn || key.Name == a.token.Passkey {
				ask.Passkeys = append(ask.Passkeys, key.ID)
			}
		}
		if ask.Passkeys == nil {
			return errors.New("no passkey is enrolled for this address")
		}
		return p.prove(a, ask, func(session webauthn.SessionData, proof []byte) error {
			assertion, err := authn.ParseCredentialRequestResponseBytes(proof)
			if err != nil {
				return err
			}
			signed := func(id []byte) bool { return bytes.Equal(id, assertion.RawID) }
			if !slices.ContainsFunc(ask.Passkeys, signed) {
				return errors.New("it is not one that may sign here")
			}
			key := &s.Passkeys[slices.IndexFunc(s.Passkeys, func(k Passkey) bool { return signed(k.ID) })]
			session.UserID = key.UserID
			credential, err := p.verifier.ValidateLogin(user{key}, session, assertion)
			if err != nil {
				return err
			}
			if credential.Authenticator.CloneWarning {
				return errors.New("its counter went back, as that of a copy would")
			}
			name, key.SignCount, key.Used = key.Name, credential.Authenticator.SignCount, time.Now()
			return nil
		})
	})
	return name, err
}

func (p *Page) signIn(a *action) (err error) {
	if a.token.Passkey, err = p.signer(a); err != nil {
		return err
	}
	return p.store.update(func(s *stored) error {
		at := slices.IndexFunc(s.Passkeys, func(k Passkey) bool { return k.Name == a.token.Passkey })
		if at < 0 {
			return errSignedOut // it was removed just now
		}
		a.issued = s.issue(signIn, a.token.Passkey, s.Passkeys[at].Locks)
		return p.record(a, "", "signed in to the page")
	})
}

func (p *Page) signOut(a *action) error {
	defer p.Changed()
	return p.store.update(func(s *stored) error {
		s.dropTokens(func(t token) bool { return t.Hash == a.token.Hash })
		return nil
	})
}

// enrol spends a link on a new passkey, and signs that in.
func (p *Page) enrol(a *action) error {
	key := Passkey{
		Name: cmp.Or(a.token.Passkey, strings.TrimSpace(a.form.Get("name"))), Host: p.origin.Hostname(),
		Enrolled: time.Now(), Used: time.Now(), UserID: p.challenge(a, "user"), Locks: a.token.Locks,
	}
	err := p.store.update(func(s *stored) error {
		if p.tokenOf(a.Request, s).Purpose != enrolment {
			return errors.New("this link has expired, or has been used")
		}
		if err := s.checkName(key.Name); err != nil {
			return err
		}
		ask := &ceremony{User: key.Name, UserID: key.UserID}
		err := p.prove(a, ask, func(session webauthn.SessionData, proof []byte) error {
			creation, err := authn.ParseCredentialCreationResponseBytes(proof)
			if err != nil {
				return err
			}
			made, err := p.verifier.CreateCredential(user{&key}, session, creation)
			if err == nil {
				key.ID, key.PublicKey, key.SignCount = made.ID, made.PublicKey, made.Authenticator.SignCount
				key.BackupEligible = made.Flags.BackupEligible
			}
			return err
		})
		if err != nil {
			return err
		}
		// Links that leave the name open are for the first passkey alone.
		s.dropTokens(func(t token) bool { return t.Hash == a.token.Hash || t.Passkey == "" || t.Passkey == key.Name })
		s.Passkeys, a.token.Passkey, a.issued = append(s.Passkeys, key), key.Name, s.issue(signIn, key.Name, key.Locks)
		return p.record(a, "", "enrolled a passkey")
	})
	if err == nil {
		p.Say(ticket.Warning, fmt.Sprintf("the passkey %q is enrolled; if that was not you, `lox passkey remove` it", key.Name))
		p.Changed()
	}
	return err
}

// user is a passkey as go-webauthn wants it: an account that has one credential.
type user struct{ *Passkey }

func (u user) WebAuthnID() []byte          { return u.UserID }
func (u user) WebAuthnName() string        { return u.Name }
func (u user) WebAuthnDisplayName() string { return u.Name }

func (u user) WebAuthnCredentials() []webauthn.Credential {
	return []webauthn.Credential{{
		ID: u.ID, PublicKey: u.PublicKey, Flags: webauthn.CredentialFlags{BackupEligible: u.BackupEligible},
		Authenticator: webauthn.Authenticator{SignCount: u.SignCount},
	}}
}
