package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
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
	// Only an @ in the path begins the ref: the user's comes before it.
	var start int
	scheme, rest, isURL := strings.Cut(text, "://")
	host, _, isSSH := strings.Cut(text, ":")
	switch isSSH = isSSH && !strings.Contains(host, "/"); {
	case isURL && !strings.Contains(" http https ssh git file ", " "+scheme+" "),
		!isURL && strings.Contains(text, "::"):
		return Target{}, errors.New("a repository is an https, http, ssh, git or file URL, user@host:path, or a folder")
	case isURL:
		authority, _, found := strings.Cut(rest, "/")
		// A password with a slash in it would be taken for a path, and be stored.
		_, port, _ := strings.Cut(authority[strings.LastIndexAny(authority, "@]")+1:], ":")
		if !found || strings.Trim(port, "0123456789") != "" || strings.ContainsAny(rest, "?#") {
			return Target{}, errors.New(
				"the repository's URL must be scheme://host/path, with no query; leave credentials to git's own helpers",
			)
		}
		start = len(scheme) + len("://") + len(authority)
	case isSSH:
		start = len(host)
	default:
		if !filepath.IsAbs(text) {
			start = len(dir)
			text = dir + "/" + text
		}
		// A folder may have an @ in its name.
		for i := start; i <= len(text); i++ {
			if i == len(text) || text[i] == '@' {
				if _, err := os.Stat(text[:i]); err == nil {
					start = i
				}
			}
		}
	}
	path, ref, hasRef := strings.Cut(text[start:], "@")
	t := Target{given: text[:start] + path, Ref: ref}
	if !isURL && !isSSH {
		t.given = filepath.Clean(t.given)
	}
	if t.URL = withoutCredentials(t.given); hasRef && ref == "" {
		return Target{}, fmt.Errorf("%s is followed by an @ and no ref", t.URL)
	}
	return t, nil
}

// HasCredentials reports whether the URL was given with credentials, which do not travel.
func (t Target) HasCredentials() bool { return t.given != t.URL }

// withoutCredentials drops the user and password of each URL in text. The user of an ssh URL is no secret.
func withoutCredentials(text string) string {
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		authority, _, _ := strings.Cut(parts[i], "/")
		authority, _, _ = strings.Cut(authority, "\n")
		at := strings.LastIndexByte(authority, '@')
		if user, _, _ := strings.Cut(authority[:max(at, 0)], ":"); at >= 0 && strings.HasSuffix(parts[i-1], "ssh") {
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
		if commit, err := runGit(
			ctx, gitCall{dir: dir}, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}",
		); err == nil {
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

type gitCall struct {
	dir    string
	env    []string
	stdin  io.Reader
	stdout io.Writer
}

// runGit returns what git printed, unless that goes to c.stdout. Its error holds no credentials.
func runGit(ctx context.Context, c gitCall, args ...string) (string, error) {
	cmd := git.Command(ctx, c.dir, args...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Env, c.env...), c.stdin, c.stdout, &stderr
	if c.stdout == nil {
		cmd.Stdout = &stdout
	}
	// A transport that hangs would keep the pipes open.
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		said, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n\n")
		return "", fmt.Errorf("git %s: %s", args[0], withoutCredentials(cmp.Or(said, cmp.Or(ctx.Err(), err).Error())))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}
