package web

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

func TestStoredPasskeysOpenWhole(t *testing.T) {
	store, sample := StoreOf(server.Data(t.TempDir())), testkit.Must(os.ReadFile("testdata/format1.json"))
	testkit.NoError(t, store.path.Write(sample, 0o600))
	testkit.NoError(t, store.update(func(*stored) error { return nil }))
	again := string(testkit.Must(store.path.Read()))
	if again != strings.TrimSpace(string(sample)) {
		t.Errorf("it was stored again as %s", again)
	}
	for name, problem := range map[string]string{"LAPTOP": "already", "a\nb": "64 letters", "": "64 letters", "Zoë's phone": "<nil>"} {
		_, err := store.Invite(name, nil)
		testkit.Contains(t, fmt.Sprint(err), problem)
	}
	testkit.NoError(t, store.path.Write([]byte(`{"version": 2}`), 0o600))
	if err := store.Remove("laptop"); !errors.Is(err, files.ErrNewer) {
		t.Errorf("a newer file gives %v", err)
	}
}

func TestOptions(t *testing.T) {
	secure := &tls.Config{}
	for options, problem := range map[Options]string{
		{}:                              "<nil>",
		{URL: " HTTP://LocalHost:80/ "}: "<nil>",
		{URL: "https://lox.test:8444", TLS: secure}:         "<nil>",
		{URL: "https://lox.test", Listen: "127.0.0.1:8080"}: "<nil>",
		{URL: "https://lox.test", Listen: ":8080"}:          "--tls-cert",
		{URL: "https://lox.test"}:                           "--tls-cert",
		{URL: "http://lox.test", Listen: "127.0.0.1:8080"}:  "must be https",
		{Listen: "0.0.0.0:8080"}:                            "goes with an https",
		{TLS: secure}:                                       "<nil>",
		{URL: "https://192.0.2.1", TLS: secure}:             "host name",
		{URL: "https://lox.test/page", TLS: secure}:         "a scheme, a host name and a port",
		{URL: "lox.test:8444"}:                              "a scheme, a host name and a port",
	} {
		testkit.Contains(t, fmt.Sprint(options.Check()), problem)
	}
}

func TestThePortIsKeptUnlessAnyOfItsAddressesIsTaken(t *testing.T) {
	said := ""
	p := &Page{store: StoreOf(server.Data(t.TempDir())), Config: Config{Say: func(_ ticket.Tone, text string) { said = text }}}
	port := func() string {
		testkit.NoError(t, errors.Join(p.listen(), p.stopListening()))
		return p.origin.Port()
	}
	for _, host := range []string{"127.0.0.1", "::1"} {
		first := port()
		if port() != first {
			t.Error("the port changed")
		}
		other, err := net.Listen("tcp", net.JoinHostPort(host, first))
		if err != nil {
			t.Log(err) // the machine has no IPv6
			continue
		}
		if port() == first || !strings.Contains(said, first) {
			t.Errorf("with %s taken, it serves %s and says %q", other.Addr(), p.origin, said)
		}
		testkit.NoError(t, other.Close())
	}
}

func TestColoursLoseNoText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SampledFrom([]string{"SELECT", " ", "'", "é", "--", "/*", "*/", "\n", "1", `"`, "$$", "\xff", "\\"})
		sql, at := strings.Join(rapid.SliceOf(words).Draw(t, "sql"), ""), rapid.IntRange(-2, 30).Draw(t, "mark")
		joined := ""
		for _, piece := range colour(syntax.Dialect(rapid.IntRange(0, 3).Draw(t, "dialect")), sql, [][2]int{{at, at + 3}}) {
			joined += piece.Text
		}
		if joined != sql {
			t.Fatalf("%q became %q", sql, joined)
		}
	})
}
