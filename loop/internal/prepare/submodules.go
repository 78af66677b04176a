package prepare

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// Submodules are cloned here, and not by `git submodule update`. That would write to the user's config, download
// each again for each tree, fail on a commit that is not pushed, and refuse the files that a checkpoint has put there.

// A submodule is an entry of .gitmodules that the index has a commit for.
type submodule struct {
	// name begins its keys, as "submodule.lib" does.
	name                      string
	path, commit, url, update string
}

func hasSubmodules(top string) bool {
	_, err := os.Lstat(filepath.Join(top, ".gitmodules"))
	return err == nil
}

// submodulesOf returns those that a recursive clone would check out.
func submodulesOf(top string) ([]submodule, error) {
	if !hasSubmodules(top) {
		return nil, nil
	}
	listed, err := git.Run(top, nil, "config", "--file=.gitmodules", "--no-includes", "--list", "-z")
	if err != nil {
		return nil, err
	}
	index, err := git.Run(top, nil, "ls-files", "--stage", "-z")
	return slices.DeleteFunc(parseSubmodules(listed, index), func(m submodule) bool {
		return cmp.Or(config(top, m.name+".update"), m.update) == "none"
	}), err
}

// parseSubmodules joins what `git config --list -z` says of .gitmodules with what `git ls-files --stage -z` says.
func parseSubmodules(listed, index string) (modules []submodule) {
	settings, names := map[string]string{}, map[string]string{}
	for _, setting := range git.Lines(listed) {
		key, value, _ := strings.Cut(setting, "\n")
		settings[key] = value
		// The name becomes part of keys that are written to a config, so no other section may give one.
		if name, isPath := strings.CutSuffix(key, ".path"); isPath && strings.HasPrefix(name, "submodule.") {
			names[value] = name
		}
	}
	for _, line := range git.Lines(index) {
		about, path, _ := strings.Cut(line, "\t")
		commit, isLink := strings.CutPrefix(about, "160000 ")
		commit, _, _ = strings.Cut(commit, " ")
		if name := names[path]; isLink && name != "" {
			modules = append(modules, submodule{
				name: name, path: path, commit: commit, url: settings[name+".url"], update: settings[name+".update"],
			})
		}
	}
	return modules
}

// address returns where a submodule of the repository in folder is cloned from.
func (c *Checkout) address(folder string, m submodule) string {
	top := filepath.Join(c.Top, folder)
	// A relative path in the config is meant from the user's own tree.
	trees := append([]string{top}, c.nearby(folder)...)
	users := trees[len(trees)-1]
	if url := config(top, m.name+".url"); url != "" {
		return git.AbsoluteURL(users, url)
	}
	if !strings.HasPrefix(m.url, "./") && !strings.HasPrefix(m.url, "../") {
		return m.url
	}
	origin := cmp.Or(config(top, "remote.origin.url"), users)
	return resolveURL(git.AbsoluteURL(users, origin), m.url)
}

// resolveURL joins a submodule's relative address to that of the repository around it.
func resolveURL(base, relative string) string {
	base += "/"
	for {
		if rest, ok := strings.CutPrefix(relative, "./"); ok {
			relative = rest
		} else if rest, ok := strings.CutPrefix(relative, "../"); ok {
			base = strings.TrimRight(base, "/")
			base, relative = base[:strings.LastIndexAny(base, "/:")+1], rest
		} else {
			return base + relative
		}
	}
}

// checkOut gives a submodule a repository of its own. Files that its folder holds stay as they are.
// The clone is made beside the folder, so that a kill leaves it whole or not there.
func (c *Checkout) checkOut(ctx context.Context, folder string, m submodule) error {
	dir := filepath.Join(c.Top, folder, m.path)
	clone := dir + ".vernier-clone"
	files, err := os.ReadDir(dir)
	// A sparse checkout or a step may have left it out, or put a link in its place.
	if gone := err != nil && !disk.MachineFault(err); gone || disk.RealPath(dir) != dir || new(git.Files).IsTop(dir) {
		return nil
	}
	if err := cmp.Or(err, disk.RemoveAll(clone)); err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(clone) }() // It is gone, or empty, unless there is an error to report.
	if err := c.clone(ctx, folder, m, clone); err != nil {
		return err
	}
	if err := c.register(folder, m); err != nil {
		return err
	}
	commands := [][]string{{"update-ref", "--create-reflog", "--no-deref", "HEAD", m.commit}, {"read-tree", "HEAD"}}
	if len(files) == 0 {
		commands[1] = slices.Concat(git.WithoutLFS, []string{"read-tree", "--reset", "-u", "HEAD"})
	}
	for _, args := range commands {
		if err := c.git(ctx, clone, nil, args...); err != nil {
			return err
		}
	}
	gitDir := filepath.Join(clone, ".git")
	if err := os.WriteFile(filepath.Join(gitDir, clonedName), []byte(historyOf(gitDir)), 0o666); err != nil {
		return err
	}
	if len(files) == 0 {
		// Unlike os.Rename, it takes the place of an empty folder.
		return os.NewSyscallError("rename", syscall.Rename(clone, dir))
	}
	if err := os.Rename(gitDir, filepath.Join(dir, ".git")); err != nil {
		return err
	}
	// Until the index has the files' times, git takes them all for changed. This fails for those that are.
	_, _ = git.Run(dir, nil, "update-index", "-q", "--ignore-submodules", "--refresh")
	return nil
}

// register has git count a submodule as initialised, unless the config is one that a worktree shares with the user.
func (c *Checkout) register(folder string, m submodule) error {
	top, url := filepath.Join(c.Top, folder), c.address(folder, m)
	if own, common := git.Dirs(top); own != common || url == "" || config(top, m.name+".url") != "" {
		return nil
	}
	_, err := git.Run(top, nil, "config", "--local", "--", m.name+".url", url)
	return err
}

// clone makes dir a repository with a submodule's commit, from a nearby checkout if one has that.
func (c *Checkout) clone(ctx context.Context, folder string, m submodule, dir string) error {
	url := c.address(folder, m)
	// An address in .gitmodules is the repository's word, and not the user's.
	from, env := url, []string{"GIT_PROTOCOL_FROM_USER=0"}
	for _, local := range c.nearby(filepath.Join(folder, m.path)) {
		if _, err := git.Run(local, nil, "cat-file", "-e", m.commit+"^{commit}"); err == nil {
			from, env = local, []string{"GIT_ALLOW_PROTOCOL=file"}
			break
		}
	}
	if from == "" {
		return errors.New(".gitmodules has no url for it")
	}
	begin, fetch := []string{"clone", "--quiet", "--no-checkout", "--origin=origin", "--", from, dir}, "--no-tags"
	if c.NoHistory {
		begin, fetch = []string{"init", "--quiet", dir}, "--depth=1"
	}
	if err := c.git(ctx, filepath.Join(c.Top, folder), env, begin...); err != nil {
		return err
	}
	if _, err := git.Run(dir, nil, "cat-file", "-e", m.commit); err != nil {
		err := c.git(ctx, dir, env, "fetch", "--quiet", "--no-write-fetch-head", fetch, "--", from, m.commit)
		if err != nil {
			return err
		}
	}
	if url == "" {
		return nil
	}
	_, err := git.Run(dir, nil, "config", "--", "remote.origin.url", url)
	return err
}

// clonedName is the file in a submodule's .git that holds its history as of the clone.
const clonedName = "vernier-cloned"

func historyOf(gitDir string) (history string) {
	for _, name := range []string{"HEAD", "logs/HEAD", "logs/refs/stash"} {
		history += git.ReadFile(filepath.Join(gitDir, name))
	}
	return history
}

// UntouchedClone reports whether a .git folder is that of a submodule which
// was cloned here, and in which nothing was committed or stashed since.
func UntouchedClone(gitDir string) bool {
	cloned := git.ReadFile(filepath.Join(gitDir, clonedName))
	return cloned != "" && cloned == historyOf(gitDir)
}
