package audit

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// rawLine is one line of a log. Its text is only valid during the visit.
type rawLine struct {
	number int64
	// text has no line end, and is empty when size is above maxLine.
	text       []byte
	size       int64
	terminated bool
}

// scan visits each line of a log that is not empty, in constant memory.
func scan(path string, visit func(rawLine) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf(
			"there is no audit log at %s: each account has its own, so run this as the console's or use --log", path)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(path, ".gz") { // as logrotate leaves it
		if source, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	reader := bufio.NewReaderSize(source, maxLine)
	for number := int64(1); ; number++ {
		line := rawLine{number: number}
		text, err := reader.ReadSlice('\n')
		for errors.Is(err, bufio.ErrBufferFull) {
			line.size += int64(len(text))
			text, err = reader.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		text, line.terminated = bytes.CutSuffix(text, []byte("\n"))
		if line.size == 0 {
			line.text = text
		}
		line.size += int64(len(text))
		if line.size > 0 {
			if err := visit(line); err != nil {
				return err
			}
		}
		if !line.terminated {
			return nil
		}
	}
}

// encodedField is how a field with this value is spelled in a line. Quotes inside
// strings are escaped, so a search for it finds only that field, with no decoding.
func encodedField(field, value string) []byte {
	var spelled bytes.Buffer
	encoder := json.NewEncoder(&spelled)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A string always encodes.
	return fmt.Appendf(nil, `"%s":%s`, field, bytes.TrimSpace(spelled.Bytes()))
}
