package protocol

import (
	"crypto/ed25519"
	"net/http"
)

// A hub tells its consoles their mode in the headers of their polls, which other hubs and locks ignore.
const (
	// HeaderMode is "auto" on the poll of a console in auto mode. A hub in the other mode answers at once.
	HeaderMode = "Lock-Mode"
	// HeaderAuto is on the reply of a hub in auto mode. It holds the hub's signature over the poll's own,
	// so that nobody else can turn auto mode on, and an old reply cannot be used again.
	HeaderAuto = "Hub-Auto"
)

// SignAuto returns the HeaderAuto that answers a poll.
func SignAuto(poll *http.Request, key ed25519.PrivateKey) string {
	return forAutoMode.sign(key, []byte(poll.Header.Get(HeaderSig)))
}

// SaysAuto reports whether the hub answered this very poll with auto mode.
func SaysAuto(poll *http.Request, reply http.Header, hub ed25519.PublicKey) bool {
	return forAutoMode.verify(hub, []byte(poll.Header.Get(HeaderSig)), reply.Get(HeaderAuto)) == nil
}
