package packet

import "fmt"

// Capability is a set of protocol features.
type Capability uint64

// The capabilities.
const (
	CapLongPassword     Capability = 1 << 0
	CapFoundRows        Capability = 1 << 1
	CapLongFlag         Capability = 1 << 2
	CapDatabase         Capability = 1 << 3
	CapLocalFiles       Capability = 1 << 7
	CapProtocol41       Capability = 1 << 9
	CapTLS              Capability = 1 << 11
	CapTransactions     Capability = 1 << 13
	CapSecureConnection Capability = 1 << 15
	CapMultiStatements  Capability = 1 << 16
	CapMultiResults     Capability = 1 << 17
	CapPluginAuth       Capability = 1 << 19
	CapLongAuthData     Capability = 1 << 21
	// The upper half is MariaDB's. It counts only where CapLongPassword, which stands for MySQL, is left out.
	CapExtendedColumns Capability = 1 << 35

	// CapBase is what both of our ends offer. It leaves out every feature that
	// changes the framing, stacks statements or reads a client's files.
	CapBase = CapLongPassword | CapFoundRows | CapLongFlag | CapProtocol41 | CapTransactions |
		CapSecureConnection | CapMultiResults | CapPluginAuth | CapLongAuthData
)

const (
	protocolVersion = 10
	// NonceSize is the length of a greeting's challenge.
	NonceSize = 20
	nonceHead = 8
)

func (c Capability) withUpper(upper uint64) Capability {
	if c&CapLongPassword != 0 {
		return c
	}
	return c | Capability(upper)<<32
}

// CachingAccepted, after MarkMoreAuth, says that a caching_sha2_password proof was enough.
const CachingAccepted = 3

// Greeting is the server's first message.
type Greeting struct {
	Version      string
	ConnectionID uint32
	Nonce        [NonceSize]byte
	Capabilities Capability
	Plugin       string
}

// ParseGreeting reads a greeting.
func ParseGreeting(payload []byte) (Greeting, error) {
	fields := Decode(payload)
	if !fields.SkipIf(protocolVersion) {
		return Greeting{}, fmt.Errorf("%w: not a MySQL greeting", ErrMalformed)
	}
	greeting := Greeting{Version: fields.Terminated(), ConnectionID: uint32(fields.Uint(4))}
	copy(greeting.Nonce[:], fields.Bytes(nonceHead))
	fields.Bytes(1)
	greeting.Capabilities = Capability(fields.Uint(2))
	fields.Bytes(3) // character set and status
	greeting.Capabilities |= Capability(fields.Uint(2)) << 16
	nonceSize := max(fields.Uint(1), NonceSize+1)
	fields.Bytes(6)
	greeting.Capabilities = greeting.Capabilities.withUpper(fields.Uint(4))
	copy(greeting.Nonce[nonceHead:], fields.Bytes(nonceSize-nonceHead))
	greeting.Plugin = fields.Terminated()
	return greeting, fields.Err()
}

// Append encodes a greeting.
func (g Greeting) Append(to []byte) []byte {
	to = AppendUint(appendTerminated(append(to, protocolVersion), g.Version), uint64(g.ConnectionID), 4)
	to = AppendUint(append(append(to, g.Nonce[:nonceHead]...), 0), uint64(g.Capabilities), 2)
	to = AppendUint(append(to, CharsetUTF8), uint64(StatusAutocommit), 2)
	to = append(append(AppendUint(to, uint64(g.Capabilities>>16), 2), NonceSize+1), make([]byte, 6)...)
	to = AppendUint(to, uint64(g.Capabilities>>32), 4)
	return appendTerminated(append(append(to, g.Nonce[nonceHead:]...), 0), g.Plugin)
}

// Login is the client's answer to a greeting.
type Login struct {
	Capabilities Capability
	Charset      uint8
	User         string
	Proof        []byte
	Database     string
	Plugin       string
}

// ParseLogin reads a login, given what the greeting offered.
func ParseLogin(payload []byte, offered Capability) (Login, error) {
	fields := Decode(payload)
	login := Login{Capabilities: Capability(fields.Uint(4))}
	if login.Capabilities&CapProtocol41 == 0 {
		return Login{}, fmt.Errorf("%w: the client speaks a protocol older than 4.1", ErrMalformed)
	}
	fields.Bytes(4) // the largest message that it takes
	login.Charset = uint8(fields.Uint(1))
	fields.Bytes(19)
	login.Capabilities = login.Capabilities.withUpper(fields.Uint(4)) & offered
	login.User, login.Proof = fields.Terminated(), fields.Sized()
	if login.Capabilities&CapDatabase != 0 {
		login.Database = fields.Terminated()
	}
	login.Plugin = fields.Terminated()
	return login, fields.Err()
}

// AppendPrefix encodes the start of a login, which alone asks for TLS.
func (l Login) AppendPrefix(to []byte) []byte {
	to = AppendUint(AppendUint(to, uint64(l.Capabilities), 4), 1<<30, 4)
	return AppendUint(append(append(to, l.Charset), make([]byte, 19)...), uint64(l.Capabilities>>32), 4)
}

// Append encodes a login.
func (l Login) Append(to []byte) []byte {
	to = AppendSized(appendTerminated(l.AppendPrefix(to), l.User), l.Proof)
	if l.Capabilities&CapDatabase != 0 {
		to = appendTerminated(to, l.Database)
	}
	return appendTerminated(to, l.Plugin)
}
