package gateway

import (
	"bytes"
	"io"
	"net"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/locksql/locksql/wire/mysql/packet"
)

// scripted is a client that says its bytes, and hears nothing.
type scripted struct {
	net.Conn
	says io.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.says.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }

// The first seed has the proof that go-mysql makes of the token, and no other proof may pass.
func FuzzMySQLLogin(f *testing.F) {
	const secret = "lsq_sample"
	greeting, inForce := packet.Greeting{Capabilities: packet.CapBase}, map[Hash]*agent{hashOf(secret): {}}
	copy(greeting.Nonce[:], "twenty bytes of text")
	right := gomysql.CalcCachingSha2Password(greeting.Nonce[:], []byte(secret))
	for _, login := range []packet.Login{
		{Proof: right, Plugin: pluginSHA2},
		{Proof: right[1:], Plugin: pluginSHA2},
		{Plugin: "mysql_native_password"},
		{Proof: gomysql.CalcCachingSha2Password(greeting.Nonce[:], []byte("lsq_other")), Plugin: pluginSHA2},
	} {
		login.Capabilities = packet.CapBase
		var framed bytes.Buffer
		out := packet.Writer{Sequence: 1}
		out.Message(login.Append(nil))
		_ = out.Flush(&framed)
		f.Add(framed.Bytes())
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		login, _ := new(Gateway).greetMySQL(&mysqlPeer{Conn: scripted{says: bytes.NewReader(said)}}, greeting)
		passes := byProof(login.Proof, greeting.Nonce[:])(inForce) != nil
		if passes != bytes.Equal(login.Proof, right) || len(login.Proof) > maxLogin {
			t.Errorf("the proof %x passes: %v", login.Proof, passes)
		}
	})
}
