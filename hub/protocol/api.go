package protocol

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The headers of a signed request.
const (
	HeaderInstance = "Lock-Instance"
	HeaderTime     = "Lock-Time"
	HeaderNonce    = "Lock-Nonce"
	HeaderSig      = "Lock-Sig"
)

// Limits of the API.
const (
	MaxBody  = 1 << 20
	maxReply = 8 << 20
	// MaxWait is the longest poll.
	MaxWait = time.Minute
)

// Raw is a signed object, carried byte for byte.
type Raw = json.RawMessage

// Hello is a hub's description of itself.
type Hello struct {
	Name           string `json:"name"`
	Version        string `json:"version"`
	API            int    `json:"api"`
	TicketVersions []int  `json:"ticket_versions,omitempty"`
	HubKeyID       string `json:"hub_key_id,omitempty"`
}

// Decisions is the reply to a poll.
type Decisions struct {
	Decisions []Delivery `json:"decisions"`
	Cursor    int64      `json:"cursor"`
}

// Delivery is one decision in a poll.
type Delivery struct {
	Seq      int64  `json:"seq"`
	Ticket   string `json:"ticket"`
	Decision Raw    `json:"decision"`
}

// Error is a hub's refusal of a call.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("the hub answers %s: %s", e.Code, e.Message) }

// SignRequest adds a lock's signature to a request that carries body.
func SignRequest(r *http.Request, body []byte, instance string, key ed25519.PrivateKey, now time.Time) {
	r.Header.Set(HeaderInstance, instance)
	r.Header.Set(HeaderTime, strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(HeaderNonce, NewNonce())
	r.Header.Set(HeaderSig, forRequest.sign(key, requestMessage(r, r.URL.RequestURI(), body)))
}

// VerifyRequest fails unless key signed a request that a server received.
func VerifyRequest(r *http.Request, body []byte, key ed25519.PublicKey) error {
	return forRequest.verify(key, requestMessage(r, r.RequestURI, body), r.Header.Get(HeaderSig))
}

func requestMessage(r *http.Request, target string, body []byte) []byte {
	sum := sha256.Sum256(body)
	return []byte(strings.Join([]string{
		r.Method, target, r.Header.Get(HeaderInstance), r.Header.Get(HeaderTime),
		r.Header.Get(HeaderNonce), hex.EncodeToString(sum[:]),
	}, "\n"))
}

// Exchange sends a request, decodes the reply's body unless reply is nil, and returns its header.
// A refusal is an *Error.
func Exchange(transport http.RoundTripper, request *http.Request, reply any) (http.Header, error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	status := response.StatusCode
	if err == nil && status/100 != 2 {
		refusal := &Error{Status: status, Code: strconv.Itoa(status), Message: http.StatusText(status)}
		_ = json.Unmarshal(body[:min(len(body), MaxLine)], refusal) // a proxy's own page says no more than its status
		return nil, refusal
	}
	if err == nil && reply != nil {
		err = json.Unmarshal(body, reply)
	}
	return response.Header, err
}
