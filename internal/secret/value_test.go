package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAValueCannotBePrintedOrMarshalled(t *testing.T) {
	value := New([]byte("hunter2"))
	holder := struct {
		Exported Value
		hidden   Value
		pointer  *Value
	}{value, value, &value}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		text := fmt.Sprintf(verb+verb, value, holder)
		for _, spelling := range []string{"hunter2", "68756e", "104 117", "0x68, 0x75"} {
			if strings.Contains(text, spelling) {
				t.Errorf("%s prints %s", verb, text)
			}
		}
	}
	if text, err := json.Marshal(holder); err == nil {
		t.Errorf("marshalled as %s", text)
	}
	value.Wipe()
	if got := holder.hidden.Reveal(); !bytes.Equal(got, make([]byte, len("hunter2"))) {
		t.Errorf("a copy still holds %q", got)
	}
}

func TestHardenTurnsOffCoreDumps(t *testing.T) {
	var limit unix.Rlimit
	if err := errors.Join(Harden(), unix.Getrlimit(unix.RLIMIT_CORE, &limit)); err != nil || limit.Max != 0 {
		t.Errorf("limit %+v, error %v", limit, err)
	}
}

func FuzzParseLease(f *testing.F) {
	f.Add([]byte(`{"lease_duration":60,"data":{"username":"u","password":"hunter2"}}`))
	f.Add([]byte(`{"data":{"data":{"password":7}}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		lease, err := parseLease(output, "path")
		if (err == nil) == (len(lease.Password.Reveal()) == 0) {
			t.Errorf("lease %+v, error %v", lease, err)
		}
	})
}
