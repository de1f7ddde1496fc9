package dial

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/locksql/locksql/internal/files"
)

// readFile reads the file that a profile's key names. A private one must be for its owner alone.
func readFile(key, name string, private bool) ([]byte, error) {
	location, err := files.ExpandHome(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	info, err := os.Stat(location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %s does not exist for the console's account", key, location)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", key, err)
	case private && info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("%s: other accounts can read %s: run chmod 600 on it", key, location)
	}
	data, err := files.Path{Base: filepath.Dir(location), Name: filepath.Base(location), Trusted: true}.Read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return data, nil
}

// CheckKeyFile reports whether the private key that a profile's key names can be used.
func CheckKeyFile(key, name string) error {
	data, err := readFile(key, name, true)
	clear(data)
	return err
}
