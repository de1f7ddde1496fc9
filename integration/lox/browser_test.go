package lox

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/terminal/termtest"
	"github.com/locksql/locksql/internal/testkit"
)

// pageHost is a name that the browser takes for loopback. It resolves no other but localhost.
const pageHost = "lox.test"

type object = map[string]any

// browser is one tab of a headless Chromium that has a passkey device, driven over the DevTools pipe.
type browser struct {
	t                      testing.TB
	commands, replies      *os.File
	reader                 *bufio.Reader
	sent                   int
	session, authenticator string
}

func newBrowser(t testing.TB, flags ...string) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		servers.Missing(t, "chromium")
	}
	profile := testkit.Must(os.MkdirTemp("", "chromium"))
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
		"--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage", "--no-proxy-server",
		"--host-resolver-rules=MAP "+pageHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost",
		"--remote-debugging-pipe", "--window-size=1280,800", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	testkit.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	testkit.NoError(t, err)
	command := exec.Command(program, flags...)
	command.ExtraFiles, command.SysProcAttr = []*os.File{theirCommands, theirReplies}, &syscall.SysProcAttr{Setpgid: true}
	testkit.NoError(t, command.Start())
	_, _ = theirCommands.Close(), theirReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = command.Wait(), commands.Close(), replies.Close(), os.RemoveAll(profile)
	})
	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	b.call("WebAuthn.enable", object{})
	b.authenticator = b.call("WebAuthn.addVirtualAuthenticator", object{"options": object{
		"protocol": "ctap2", "transport": "internal", "hasUserVerification": true, "isUserVerified": true,
	}})["authenticatorId"].(string)
	return b
}

func (b *browser) try(method string, params object) (object, error) {
	b.sent++
	request := object{"id": b.sent, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	testkit.Must(b.commands.Write(append(testkit.Must(json.Marshal(request)), 0)))
	testkit.NoError(b.t, b.replies.SetReadDeadline(time.Now().Add(2*termtest.Timeout)))
	for {
		var reply struct {
			ID            int
			Result, Error object
		}
		text := testkit.Get(b.reader.ReadBytes(0))(b.t)
		testkit.NoError(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.ID != b.sent:
		case reply.Error != nil || reply.Result["exceptionDetails"] != nil:
			return nil, fmt.Errorf("%s %v: %v %v", method, params, reply.Error, reply.Result)
		default:
			return reply.Result, nil
		}
	}
}

func (b *browser) call(method string, params object) object {
	b.t.Helper()
	return testkit.Get(b.try(method, params))(b.t)
}

// tryScript returns the value of a JavaScript expression as text. Arguments go in as JSON.
func (b *browser) tryScript(format string, args ...any) (string, error) {
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i] = testkit.Must(json.Marshal(arg))
	}
	result, err := b.try("Runtime.evaluate",
		object{"expression": fmt.Sprintf(format, quoted...), "awaitPromise": true, "returnByValue": true})
	if err != nil {
		return "", err
	}
	return fmt.Sprint(result["result"].(object)["value"]), nil
}

func (b *browser) script(format string, args ...any) string {
	b.t.Helper()
	return testkit.Get(b.tryScript(format, args...))(b.t)
}

func (b *browser) until(condition string, args ...any) {
	b.t.Helper()
	for deadline := time.Now().Add(termtest.Timeout); ; time.Sleep(20 * time.Millisecond) {
		holds, _ := b.tryScript("Boolean("+condition+")", args...) // It fails while a page loads.
		if holds == "true" {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s %q\n%s", condition, args, b.text())
		}
	}
}

func (b *browser) text() string { return b.script("document.body.innerText") }

func (b *browser) open(url string) { b.call("Page.navigate", object{"url": url}) }

// sees waits until the page shows each text, in any letter case.
func (b *browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("document.body.innerText.toLowerCase().includes(%s)", strings.ToLower(text))
	}
}

// ready waits until the last action has ended, and all that is shown takes answers.
func (b *browser) ready() {
	b.t.Helper()
	b.until(`!document.body.matches('.busy') &&
		[...document.querySelectorAll('[data-decides]')].every((card) => performance.now() - card.shownAt > 400)`)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.until("document.querySelector(%s)?.checkVisibility()", selector)
	b.ready()
	b.script("document.querySelector(%s).click()", selector)
}

// press types keys, with \r for Enter.
func (b *browser) press(keys string) {
	b.t.Helper()
	b.ready()
	for _, key := range strings.Split(keys, "") {
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "text": key, "key": strings.ReplaceAll(key, "\r", "Enter")})
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key})
	}
}

func (b *browser) fill(selector, keys string) {
	b.t.Helper()
	b.ready()
	// A field takes no focus while the dialog of an answered question is still open.
	b.until("(field => (field.select(), field === document.activeElement))(document.querySelector(%s))", selector)
	b.press(keys)
}

// asks waits for a question's dialog, and opens it if it came too late to open by itself.
func (b *browser) asks(text string) {
	b.t.Helper()
	b.until(`document.querySelector('dialog[open]')?.innerText.includes(%s) ||
		!document.querySelector('dialog[open]') && document.querySelector('[data-key=q]').click()`, text)
}

// showing waits for the ticket with this id to be the one on the screen.
func (b *browser) showing(id string, texts ...string) {
	b.t.Helper()
	b.until("document.getElementById(%s)", "ticket-"+id)
	b.sees(texts...)
}
