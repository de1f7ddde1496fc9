package lox

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/hub/client"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

// visitor sends requests with a copy of a browser's sign-in.
type visitor struct {
	t             *testing.T
	origin, token string
}

func (v visitor) send(method, path, body string, headers ...string) (int, string) {
	request := testkit.Must(http.NewRequest(method, v.origin+path, strings.NewReader(body)))
	headers = append([]string{"Authorization", "Bearer " + v.token, "Origin", v.origin, "Host", request.Host}, headers...)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(v.t, err)
	defer response.Body.Close()
	testkit.Contains(v.t, response.Header.Get("Content-Security-Policy")+response.Header.Get("Cache-Control"),
		"default-src 'none'", "frame-ancestors 'none'", "no-store")
	return response.StatusCode, string(testkit.Must(io.ReadAll(response.Body)))
}

func (v visitor) post(status int, verb, body string, headers ...string) string {
	v.t.Helper()
	got, text := v.send(http.MethodPost, "/act/"+verb, body, headers...)
	if got != status {
		v.t.Fatalf("%s %s: %d %s, want %d", verb, body, got, text, status)
	}
	return text
}

func (v visitor) screen() string {
	_, text := v.send(http.MethodGet, "/screen/tickets", "")
	return text
}

// signed returns the headers with which the browser's passkey, on whatever page is open, answers a challenge.
func (b *browser) signed(challenge, verification string) []string {
	var asked struct{ Nonce string }
	testkit.NoError(b.t, json.Unmarshal([]byte(challenge), &asked))
	return []string{"Lox-Nonce", asked.Nonce, "Lox-Proof", b.script(`(async (asked) => JSON.stringify(
		await navigator.credentials.get({publicKey: {
			challenge: Uint8Array.fromBase64(asked.Challenge), userVerification: %[2]s,
			allowCredentials: asked.Passkeys.map((id) => ({type: 'public-key', id: Uint8Array.fromBase64(id)})),
		}})))(JSON.parse(%[1]s))`, challenge, verification)}
}

func TestOnlyThePasskeyDecides(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	_, b := s.runWeb()
	byLink := visitor{t, b.script("location.origin"), b.script("localStorage.token")}
	link := s.enrol(b, "laptop")
	thief := visitor{t, byLink.origin, b.script("localStorage.token")}
	id := s.Query(write).Ticket
	b.showing(id)
	fields := b.script("new URLSearchParams(new FormData(document.querySelector('#approve'))).toString()")
	approve, deny := fields+"&answer=y", fields+"&answer=n"
	stillWaits := func() {
		t.Helper()
		testkit.Contains(t, s.lox("tickets"), id)
		s.wrote(0)
	}

	// With no sign-in, the first link's, or a link that was used, nothing is shown or done.
	for _, token := range []string{"", byLink.token, strings.Split(link, "#")[1]} {
		stranger := visitor{t, thief.origin, token}
		lacks(t, stranger.screen(), "a literal", id)
		stranger.post(http.StatusUnauthorized, "decide", approve)
		stranger.post(http.StatusForbidden, "enrol", "name=other")
	}
	// A sign-in alone is only asked for the passkey.
	for verb, body := range map[string]string{
		"decide": deny, "answer": "answer=y", "mode": "mode=auto", "command": "lock=sql-dev&command=:stop",
	} {
		thief.post(http.StatusAccepted, verb, body)
	}
	thief.post(http.StatusForbidden, "enrol", "name=other")
	challenge := thief.post(http.StatusAccepted, "decide", approve)
	stillWaits()

	// A signature holds for one ticket, one answer, one site and a verified user.
	denial := b.signed(thief.post(http.StatusAccepted, "decide", deny), "required")
	testkit.Contains(t, thief.post(http.StatusForbidden, "decide", approve, denial...), "challenge")
	good := b.signed(challenge, "required")
	thief.post(http.StatusForbidden, "decide", approve, append(good, "Origin", "http://localhost:1")...)
	thief.post(http.StatusForbidden, "decide", approve, append(good, "Origin", "")...)
	thief.post(http.StatusMisdirectedRequest, "decide", approve, append(good, "Host", "rebound.example")...)
	b.call("WebAuthn.setResponseOverrideBits", object{"authenticatorId": b.authenticator, "isBadUV": true})
	thief.post(http.StatusForbidden, "decide", approve, b.signed(challenge, "discouraged")...)
	b.call("WebAuthn.setResponseOverrideBits", object{"authenticatorId": b.authenticator})
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html>another site")
	}))
	defer other.Close()
	b.open(strings.Replace(other.URL, "127.0.0.1", "localhost", 1))
	b.sees("another site")
	testkit.Contains(t, thief.post(http.StatusForbidden, "decide", approve, b.signed(challenge, "required")...), "origin")
	stillWaits()

	thief.post(http.StatusOK, "decide", approve, good...)
	want(t, s.resume(id), "ok", "")
	b.open(thief.origin)
	b.sees("No ticket waits")
	auto := b.signed(thief.post(http.StatusAccepted, "mode", "mode=auto"), "required")
	thief.post(http.StatusOK, "mode", "mode=auto", auto...)
	thief.post(http.StatusOK, "mode", "mode=manual")
	testkit.Contains(t, thief.post(http.StatusForbidden, "mode", "mode=auto", auto...), "has been used")
	b.sees("Manual mode")

	// A sign-in ends when it is signed out, when it expires, and with its passkey.
	b.click("[aria-label='Sign out']")
	b.click("[data-act=sign-in] button")
	b.sees("No ticket waits")
	testkit.Contains(t, thief.screen(), "Sign in")
	thief.token = b.script("localStorage.token")
	store := testkit.Must(filepath.Glob(s.Home + "/state/locksql/lox/*/web.json"))[0]
	saved := string(testkit.Must(os.ReadFile(store)))
	lacks(t, saved, thief.token)
	expired := regexp.MustCompile(`"expires": "\d+`).ReplaceAllString(saved, `"expires": "2001`)
	testkit.NoError(t, os.WriteFile(store, []byte(expired), 0o600))
	testkit.Contains(t, thief.screen(), "Sign in")
	testkit.NoError(t, os.WriteFile(store, []byte(saved), 0o600))
	testkit.Contains(t, thief.screen()+s.lox("passkey", "list"), "No ticket waits", "laptop  localhost")
	s.lox("passkey", "remove", "Laptop")
	testkit.Contains(t, thief.screen(), "Open the link")
}

func TestAHubAloneServesThePageOverTLS(t *testing.T) {
	t.Parallel()
	a := newApart(t, "https")
	certificate, _ := pem.Decode(testkit.Must(os.ReadFile(certify(a.Home))))
	trusted, roots := testkit.Must(x509.ParseCertificate(certificate.Bytes)), x509.NewCertPool()
	roots.AddCert(trusted)
	// This test is the console, since only a separated one serves production.
	public, key, _ := ed25519.GenerateKey(nil)
	a.lox("hub", "add", "near", protocol.FormatKey(public))
	port := strconv.Itoa(testkit.Must(servers.FreePort()))
	hub := a.onTerminal("hub", "--listen", a.address, "--socket", a.Home+"/hub", "--tls-cert", a.Home+"/hub.crt",
		"--tls-key", a.Home+"/hub.key", "--web-url", "https://"+pageHost+":"+port, "--web-listen", "127.0.0.1:"+port)
	pin := sha256.Sum256(trusted.RawSubjectPublicKeyInfo)
	b := newBrowser(t, "--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(pin[:]))
	b.open(linkOf(hub))
	hub.Expect("█▀")
	b.fill("[name=name]", "<b>\r")
	b.sees("name is up to 64 letters")
	b.fill("[name=name]", "phone\r")
	b.sees("No ticket waits")
	hub.Expect(`"phone" is enrolled`)

	approver := client.Start(client.Config{
		URL: "https://" + a.address, Roots: roots, HubKey: testkit.Must(protocol.ReadHubKey(a.Home + "/hub.pub")),
		Instance: "near", Key: key, Waiting: func(*ticket.Ticket, []byte) {}, Say: func(ticket.Tone, string) {},
	})
	defer approver.Close()
	ask := func(asked ticket.Ticket) <-chan ticket.Decision {
		asked.ID, asked.Created, asked.Profile, asked.Header = ticket.NewID(), time.Now(), "prod", "db"
		decided := make(chan ticket.Decision, 1)
		go func() { decision, _ := approver.Decide(t.Context(), &asked); decided <- decision }()
		b.showing(asked.ID)
		return decided
	}
	decided := ask(ticket.Ticket{Kind: ticket.KindWrite, Production: true, MaskedSQL: "DELETE FROM t WHERE id = ***"})
	b.sees("production", "literals are masked here")
	b.press("yprd\r")
	b.script("document.querySelector('#approve').noValidate = true")
	b.press("\r")
	b.sees("not the profile's name")
	b.fill("[name=name]", "prod\r")
	decision := <-decided
	if !decision.Approved || decision.Approver != "passkey:phone" {
		t.Errorf("got %+v", decision)
	}

	decided = ask(ticket.Ticket{
		Kind: ticket.KindConnect, Connect: &ticket.Connect{Endpoint: "db", Credential: "ask", SecretPrompt: "Password:"},
	})
	b.press("ys3 cret\r")
	decision = <-decided
	if decision.Secret == nil || string(decision.Secret.Reveal()) != "s3 cret" {
		t.Errorf("got %+v", decision)
	}
	b.sees("No ticket waits")
	b.press("4")
	b.sees("DELETE FROM t", "by passkey:phone")
	testkit.Contains(t, a.lox("hub", "passkey", "list"), "phone", pageHost)
}
