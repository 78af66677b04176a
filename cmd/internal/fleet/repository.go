package fleet

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

// Target is a repository and a ref, as a user names them.
type Target struct {
	// URL holds no credentials. An empty Ref is the repository's HEAD.
	URL, Ref string
	// given is the URL with them, which only this machine uses.
	given string
}

// ParseTarget reads URL[@ref]. The path of a folder is taken from dir.
func ParseTarget(text, dir string) (Target, error) {
	text = strings.TrimSpace(text)
	if text == "" || text[0] == '-' || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
		return Target{}, fmt.Errorf("%.200q is not a repository; write URL or URL@ref", withoutCredentials(text))
	}
	scheme, rest, isURL := strings.Cut(text, "://")
	host, _, hasColon := strings.Cut(text, ":")
	isSSH := hasColon && !strings.Contains(host, "/")
	knownScheme := slices.Contains([]string{"http", "https", "ssh", "git", "file"}, scheme)
	// The ref begins at the first @ after start. An @ before that ends a user's name, or is part of a folder's.
	var start int
	switch {
	case isURL && !knownScheme, !isURL && strings.Contains(text, "::"):
		return Target{}, errors.New("a repository is an https, http, ssh, git or file URL, user@host:path, or a folder")
	case isURL:
		authority, _, found := strings.Cut(rest, "/")
		// A password with a slash in it would be taken for a path, and be stored.
		_, port, _ := strings.Cut(authority[strings.LastIndexAny(authority, "@]")+1:], ":")
		if !found || strings.Trim(port, "0123456789") != "" || strings.ContainsAny(rest, "?#") {
			return Target{}, errors.New("the repository's URL must be scheme://host/path, with no query; " +
				"leave credentials to git's own helpers")
		}
		start = len(scheme) + len("://") + len(authority)
	case isSSH:
		start = len(host)
	case filepath.IsAbs(text):
		start = endOfFolder(text, 0)
	default:
		text = dir + "/" + text
		start = endOfFolder(text, len(dir))
	}
	path, ref, hasRef := strings.Cut(text[start:], "@")
	t := Target{given: text[:start] + path, Ref: ref}
	if !isURL && !isSSH {
		t.given = filepath.Clean(t.given)
	}
	t.URL = withoutCredentials(t.given)
	if hasRef && ref == "" {
		return Target{}, fmt.Errorf("%s is followed by an @ and no ref", t.URL)
	}
	return t, nil
}

// endOfFolder returns the length of the longest path that exists and ends at an @ of text or at its end.
// It returns no less than least.
func endOfFolder(text string, least int) int {
	for end := len(text); end > least; end = strings.LastIndexByte(text[:end], '@') {
		if _, err := os.Stat(text[:end]); err == nil {
			return end
		}
	}
	return least
}

// HasCredentials reports whether the URL was given with credentials, which are not stored.
func (t Target) HasCredentials() bool { return t.given != t.URL }

// withoutCredentials drops the user and password of each URL in text. The user of an ssh URL is no secret.
func withoutCredentials(text string) string {
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		authority, _, _ := strings.Cut(parts[i], "/")
		authority, _, _ = strings.Cut(authority, "\n")
		at := strings.LastIndexByte(authority, '@')
		user, _, _ := strings.Cut(authority[:max(at, 0)], ":")
		if at >= 0 && strings.HasSuffix(parts[i-1], "ssh") {
			parts[i] = user + parts[i][at:]
		} else {
			parts[i] = parts[i][at+1:]
		}
	}
	return strings.Join(parts, "://")
}

func isCommit(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && (len(text) == 40 || len(text) == 64)
}

// resolve finds the commit that the target means now.
func (t Target) resolve(ctx context.Context) (*journal.Repository, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ref := cmp.Or(t.Ref, "HEAD")
	out, err := runGit(ctx, gitCall{}, "ls-remote", "--symref", "--", t.given, "HEAD", "refs/heads/*", ref, ref+"^{}")
	if err != nil {
		return nil, outage("cannot reach the repository %s: %w", t.URL, err)
	}
	commits, branches, head := map[string]string{}, []string{}, ""
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if target, symbolic := strings.CutPrefix(value, "ref: "); !symbolic {
			// A tag's commit follows the tag.
			commits[strings.TrimSuffix(name, "^{}")] = value
		} else if name == "HEAD" {
			head = target
		}
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			branches = append(branches, branch)
		}
	}
	if ref == "HEAD" && commits[ref] != "" {
		return &journal.Repository{URL: t.URL, Ref: head, Commit: commits[ref]}, nil
	}
	for _, name := range []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		if commits[name] != "" {
			return &journal.Repository{URL: t.URL, Ref: name, Commit: commits[name]}, nil
		}
	}
	if dir := strings.TrimPrefix(t.URL, "file://"); filepath.IsAbs(dir) {
		commit, err := runGit(ctx, gitCall{dir: dir}, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
		if err == nil {
			return &journal.Repository{URL: t.URL, Commit: commit}, nil
		}
	} else if isCommit(ref) {
		return &journal.Repository{URL: t.URL, Commit: strings.ToLower(ref)}, nil
	}
	if t.Ref == "" {
		return nil, fmt.Errorf("the repository %s has no commit at its HEAD; name a branch, as in URL@main", t.URL)
	}
	return nil, fmt.Errorf("the repository %s has no ref %q; %s", t.URL, ref,
		strings.TrimSpace(suggest.DidYouMean(ref, branches)+" a ref is a branch, a tag or a commit's full id"))
}
