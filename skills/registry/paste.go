package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/git"
)

// pasted is an address as people paste it, taken apart.
type pasted struct {
	url, ref string
	// folder is the part of the repository that is meant, or "" for all of it.
	folder string
	// refAndFolder is the rest of a web page's address.
	// A ref may hold slashes, so only the source can say where it ends.
	refAndFolder string
}

var (
	// shorthand is owner/repo or host/owner/repo.
	shorthand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\w[\w.-]*/[\w.-]+`)
	})
	// webPage matches the pages of GitHub, Bitbucket and Gitea, and then GitLab's, whose groups nest.
	webPage = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(
			`^(/[^/]+/[^/]+)/(?:tree|blob|raw|commit|src/branch|src/tag|src/commit|src|releases/tag)/(.+)$` +
				`|^(/.+?)/-/(?:tree|blob|raw|commit|tags)/(.+)$`)
	})
	ownerAndRepository = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(/[^/]+/[^/]+)/(.+)$`)
	})
)

func parseAddress(address string) (pasted, error) {
	address = strings.TrimSpace(address)
	var p pasted
	if before, ref, found := strings.Cut(address, "#"); found && !exists(address) {
		address, p.ref = before, ref
	}
	local, _ := splitAddress(address)
	if isLocal(address) && !exists(local) && shorthand().MatchString(address) {
		first, _, _ := strings.Cut(address, "/")
		if exists(first) {
			return p, fmt.Errorf("%s does not exist; if you mean a remote repository, give its whole URL", address)
		}
		if !strings.Contains(first, ".") {
			address = "github.com/" + address
		}
		address = "https://" + address
	}
	if p.readWebPage(address) {
		return p, nil
	}
	source, ref := splitAddress(address)
	p.url, p.ref = source, cmp.Or(ref, p.ref)
	if isLocal(source) {
		p.readLocalFolder()
	} else {
		p.readRemoteFolder()
	}
	return p, nil
}

// readWebPage takes the address of a page that shows a folder, a file or a commit.
func (p *pasted) readWebPage(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || strings.HasSuffix(u.Path, ".git") {
		return false
	}
	match := webPage().FindStringSubmatch(u.Path)
	if u.Host == "raw.githubusercontent.com" {
		u.Host, match = "github.com", ownerAndRepository().FindStringSubmatch(u.Path)
	}
	if match == nil {
		return false
	}
	match = slices.DeleteFunc(match, func(group string) bool { return group == "" })
	// What follows a # on such a page is a heading or a line.
	*p = pasted{url: (&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: match[1]}).String()}
	p.refAndFolder = strings.TrimPrefix(strings.Trim(match[2], "/"), "refs/heads/")
	return true
}

// readRemoteFolder parts a folder from the URL, where it is plain which part is the repository.
func (p *pasted) readRemoteFolder() {
	if repository, folder, found := strings.Cut(p.url, ".git/"); found && strings.Count(repository, "/") != 2 {
		p.url, p.folder = repository+".git", strings.Trim(folder, "/")
		return
	}
	rest, onGitHub := strings.CutPrefix(p.url, "https://github.com")
	if !onGitHub || !strings.HasPrefix(rest, "/") {
		return
	}
	rest, _, _ = strings.Cut(rest, "?")
	rest = strings.TrimRight(rest, "/")
	if match := ownerAndRepository().FindStringSubmatch(rest); match != nil {
		rest, p.folder = match[1], match[2]
	}
	p.url = "https://github.com" + rest
	if p.ref == "readme" || strings.HasPrefix(p.ref, "readme-") {
		p.ref = ""
	}
}

// readLocalFolder turns a path inside a repository into the repository's, and a folder of it.
func (p *pasted) readLocalFolder() {
	abs, err := filepath.Abs(p.url)
	info, statErr := os.Stat(abs)
	if err != nil || statErr != nil {
		return
	}
	bundle := !info.IsDir() && !strings.EqualFold(filepath.Ext(abs), ".md")
	bare := exists(filepath.Join(abs, "HEAD")) && exists(filepath.Join(abs, "objects"))
	top := git.Root(abs)
	if bundle || bare || top == "" || top == abs {
		return
	}
	p.folder = strings.TrimPrefix(abs, top+"/")
	p.url = filepath.Join(p.url, strings.Repeat("../", strings.Count(p.folder, "/")+1))
}

// findRef parts refAndFolder at the longest branch or tag that the source has, or else after its first name.
func (s *stage) findRef(ctx context.Context, p *pasted) error {
	if p.refAndFolder == "" {
		return nil
	}
	p.ref, p.folder, _ = strings.Cut(p.refAndFolder, "/")
	if p.folder == "" {
		return nil
	}
	rev, err := s.emptyRepository(ctx)
	if err != nil {
		return err
	}
	refs, err := rev.output(ctx, "ls-remote", "--heads", "--tags", "--", p.url)
	if err != nil {
		return fmt.Errorf("ask %s for its branches: %w", p.url, err)
	}
	for ref := p.refAndFolder; strings.Contains(ref, "/"); ref = path.Dir(ref) {
		if strings.Contains(refs, "\trefs/heads/"+ref+"\n") || strings.Contains(refs, "\trefs/tags/"+ref+"\n") {
			p.ref, p.folder = ref, strings.TrimPrefix(p.refAndFolder[len(ref):], "/")
			break
		}
	}
	return nil
}

// sameSource reports whether two URLs differ at most in what may be left off their ends.
func sameSource(a, b string) bool {
	short := func(url string) string { return strings.TrimSuffix(strings.TrimRight(url, "/"), ".git") }
	return short(a) == short(b)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
