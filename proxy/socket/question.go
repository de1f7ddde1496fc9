package socket

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
)

const (
	questionSuffix = ".question"
	maxQuestion    = 512
	// questionLife is as long as a question waits: an older file was left by a console that was killed.
	questionLife = 5 * time.Minute
)

// PostQuestion tells clients what a console that does not listen yet is asking its human, until remove is called.
func (p Place) PostQuestion(project files.Project, profile, prompt string, access Access) (remove func(), err error) {
	path := p.Stem(project, profile) + questionSuffix
	if err = ensureOwnDir(p.Dir); err == nil {
		err = files.Path{Base: p.Dir, Name: filepath.Base(path)}.Write([]byte(prompt+"\n"), access.Mode&0o644)
	}
	return func() { _ = os.Remove(path) }, err
}

// question returns the prompt at which a starting console waits, if one does.
func (p Place) question(project files.Project, profile string) string {
	file, err := os.OpenFile(p.Stem(project, profile)+questionSuffix, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	var info unix.Stat_t
	if unix.Fstat(int(file.Fd()), &info) != nil ||
		int(info.Uid) != p.ConsoleUID || info.Mode&unix.S_IFMT != unix.S_IFREG ||
		time.Since(time.Unix(info.Mtim.Unix())) > questionLife {
		return ""
	}
	prompt, _ := io.ReadAll(io.LimitReader(file, maxQuestion))
	return strings.TrimSpace(string(prompt))
}

// startingError is ErrNoConsole where the human has only to answer.
type startingError struct{ prompt string }

func (e startingError) Error() string {
	return fmt.Sprintf(
		"the console is starting, and waits at %q: ask the user to answer in its terminal, never in this chat", e.prompt)
}

func (startingError) Unwrap() error { return ErrNoConsole }
