package registry

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// isLocal follows git: an address is remote if it has a colon before its first slash.
func isLocal(address string) bool {
	head, _, _ := strings.Cut(address, "/")
	return !strings.Contains(head, ":")
}

// splitAddress splits URL@ref. The @ of a user name is not the one meant, and a ref may hold another.
func splitAddress(address string) (url, ref string) {
	start := 0
	if scheme, rest, ok := strings.Cut(address, "://"); ok {
		host, _, _ := strings.Cut(rest, "/")
		start = len(scheme + "://" + host)
	} else if !isLocal(address) {
		start = strings.Index(address, ":")
	}
	if isLocal(address) && exists(address) {
		return address, ""
	}
	for i := start + 1; i < len(address); i++ {
		if address[i] == '@' && (isLocal(address) && exists(address[:i]) || !isLocal(address) && address[i-1] != '/') {
			return address[:i], address[i+1:]
		}
	}
	return address, ""
}

func checkSource(url, ref string) error {
	scheme, rest, _ := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	// A user name may be an e-mail address, so the host begins after the last @.
	at := strings.LastIndex(host, "@")
	user, named := host[:max(at, 0)], at >= 0
	head, _, _ := strings.Cut(url, "/")
	switch {
	case named && (strings.HasPrefix(strings.ToLower(scheme), "http") || strings.Contains(user, ":")):
		// The URL is not repeated, as it may hold a token.
		return errors.New("the URL has a user name or password, which would be written to " + LockName +
			"; leave it out, and let git's credential helper supply it")
	case url == "" || url[0] == '-' || strings.Contains(head, "::") || strings.ContainsFunc(url, unicode.IsControl):
		return fmt.Errorf("%q is not a git URL or path", url)
	case strings.HasPrefix(ref, "-"), strings.HasPrefix(ref, "+"),
		strings.ContainsAny(ref, ` :*?[\^~`), strings.ContainsFunc(ref, unicode.IsControl):
		return fmt.Errorf("%q is not the name of a branch, a tag or a commit", ref)
	}
	return nil
}

// portable rewrites a path that is relative to the current folder as one relative to the lock file.
func (r Registry) portable(url string) (string, error) {
	if !isLocal(url) {
		return url, nil
	}
	if _, err := os.Stat(url); err != nil {
		return "", fmt.Errorf("%s is not a folder here; "+
			"for a remote repository give its whole URL, with https:// or git@", url)
	}
	if filepath.IsAbs(url) {
		return url, nil
	}
	from, err := filepath.Abs(filepath.Dir(r.Lock))
	if err != nil {
		return "", err
	}
	to, err := filepath.Abs(url)
	if err != nil {
		return "", err
	}
	rel, err := filepath.Rel(from, to)
	if filepath.IsLocal(rel) {
		rel = "./" + rel
	}
	return rel, err
}

// locate is the reverse of portable, for git.
func (r Registry) locate(url string) (string, error) {
	if !isLocal(url) || filepath.IsAbs(url) {
		return url, nil
	}
	return filepath.Abs(filepath.Join(filepath.Dir(r.Lock), url))
}
