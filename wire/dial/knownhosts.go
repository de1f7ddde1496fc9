package dial

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/locksql/locksql/internal/files"
)

// KnownHostsFile is where, below its home, an account records the keys that it trusts.
const KnownHostsFile = ".ssh/known_hosts"

// HostKey is a bastion's key that the human has yet to trust.
type HostKey struct {
	Address, Type, Fingerprint string
	// File is where it would be recorded.
	File string
}

// knownHosts is what this account's known_hosts says of one address.
type knownHosts struct {
	file    files.Path
	address string
	check   ssh.HostKeyCallback
	lines   [][]byte
}

func loadKnownHosts(address string) (*knownHosts, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	hosts := &knownHosts{file: files.Path{Base: home, Name: KnownHostsFile, Trusted: true}, address: address}
	text, present, err := hosts.file.ReadIfPresent()
	hosts.lines = bytes.Split(text, []byte("\n"))
	if present {
		hosts.check, err = knownhosts.New(hosts.file.String())
	} else if err == nil {
		hosts.check, err = knownhosts.New()
	}
	if err != nil {
		return nil, fmt.Errorf("reading known_hosts: %w", err)
	}
	return hosts, nil
}

// lookup checks a key by the bastion's name alone, never by the address that it resolved to.
func (k *knownHosts) lookup(key ssh.PublicKey) error {
	err := k.check(k.address, &net.TCPAddr{}, key)
	// The library lists a certificate authority among a host's own keys, so that a new host would seem to have changed.
	mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
	if ok {
		mismatch.Want = slices.DeleteFunc(mismatch.Want, func(known knownhosts.KnownKey) bool {
			return known.Line <= len(k.lines) && bytes.HasPrefix(bytes.TrimSpace(k.lines[known.Line-1]),
				[]byte("@cert-authority"))
		})
	}
	return err
}

// algorithms asks for the types of key on record, or a known host would seem to have changed its key.
func (k *knownHosts) algorithms() (algorithms []string) {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	mismatch, ok := errors.AsType[*knownhosts.KeyError](k.lookup(nobody))
	if ok {
		for _, known := range mismatch.Want {
			if known.Key.Type() == ssh.KeyAlgoRSA {
				algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			} else {
				algorithms = append(algorithms, known.Key.Type())
			}
		}
	}
	// The others follow, so that a changed key is shown as one and not as a failed negotiation.
	for _, other := range []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512,
		ssh.KeyAlgoRSASHA256,
	} {
		if !slices.Contains(algorithms, other) {
			algorithms = append(algorithms, other)
		}
	}
	return algorithms
}

func (k *knownHosts) verify(ctx context.Context, key ssh.PublicKey, trust func(context.Context, HostKey) error) error {
	err := k.lookup(key)
	mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
	if !ok {
		return err
	}
	if len(mismatch.Want) > 0 {
		known := mismatch.Want[0]
		return fmt.Errorf("the bastion %s shows the key %s, but line %d of %s records %s. Someone may be in the "+
			"middle: find out why it changed before you edit that line",
			k.address, ssh.FingerprintSHA256(key), known.Line, known.Filename, ssh.FingerprintSHA256(known.Key))
	}
	if err := trust(ctx, HostKey{
		Address: k.address, Type: key.Type(), Fingerprint: ssh.FingerprintSHA256(key), File: k.file.String(),
	}); err != nil {
		return err
	}
	return k.file.Update(0o600, func(old []byte) ([]byte, error) {
		if len(old) > 0 && !bytes.HasSuffix(old, []byte("\n")) {
			old = append(old, '\n')
		}
		return append(old, knownhosts.Line([]string{k.address}, key)+"\n"...), nil
	})
}
