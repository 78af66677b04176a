package workspace

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// configPath is the repository's config, as changes name it.
const configPath = ".git/config"

// harmlessKey matches the keys that everyday commands set, and that make git run no program.
// Git has too many that do for a list of those to be complete, so a key that is not here counts.
var harmlessKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join([]string{
		`branch\..+`,
		`remote\.(?:pushdefault|.+\.(?:url|fetch|push|tagopt|prune|prunetags|skipfetchall|gh-resolved|glab-resolved))`,
		`submodule\.(?:active|.+\.(?:url|active|branch))`,
		`(?:user|author|committer)\.(?:name|email)`,
		`(?:advice|color|gui|rerere)\..+`,
		`push\.(?:default|autosetupremote|followtags)`,
		`pull\.(?:rebase|ff)`,
		`fetch\.prune`,
		`rebase\.(?:autostash|autosquash)`,
		`init\.defaultbranch`,
		`lfs\.(?:repositoryformatversion|.+\.(?:access|locksverify))`,
	}, "|") + `)$`)
})

// helperURL matches an address that git hands to a program of that name, such as ext::COMMAND.
var helperURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w+.-]+::`)
})

// onlyHarmlessKeys reports whether d is a change to the repository's config that does not count as one.
func (t *Tree) onlyHarmlessKeys(d checkpoint.Difference) (bool, error) {
	if d.Path != configPath || !d.From.IsFile() || !d.To.IsFile() {
		return false, nil
	}
	var counted [2][]string
	var urls [2]map[string]string
	for side, id := range []checkpoint.Sum{d.From.ID, d.To.ID} {
		settings, err := t.readConfig(id)
		if git.Declined(err) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		urls[side] = map[string]string{}
		for _, setting := range settings {
			key, value, _ := strings.Cut(setting, "\n")
			// Merge options can name a strategy, which is a program.
			namesProgram := helperURL().MatchString(value) || strings.HasSuffix(key, ".mergeoptions")
			if namesProgram || !harmlessKey().MatchString(key) {
				counted[side] = append(counted[side], setting)
			} else if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url") {
				urls[side][key] += value + "\n"
			}
		}
	}
	// A new remote is harmless, but a new address for an old one sends the user's pushes elsewhere.
	for key, was := range urls[0] {
		if now, kept := urls[1][key]; kept && now != was {
			return false, nil
		}
	}
	return slices.Equal(counted[0], counted[1]), nil
}

// readConfig returns each setting of a stored config as its key, a line end and its value.
func (t *Tree) readConfig(id checkpoint.Sum) ([]string, error) {
	blobs := t.store.Blobs(t.top)
	defer blobs.Close()
	text, err := blobs.Read(id)
	if err != nil {
		return nil, err
	}
	// It runs outside the repository, whose config may be broken by now.
	out, err := git.Run("/", bytes.NewReader(text), "config", "--file=-", "--no-includes", "--list", "-z")
	return git.Lines(out), err
}

// changesBetween returns the files that differ between two checkpoints, in no order.
func (t *Tree) changesBetween(from, to checkpoint.Manifest) ([]checkpoint.Difference, error) {
	found, err := t.store.Compare(from.Listing(), to.Listing())
	i := slices.IndexFunc(found, func(d checkpoint.Difference) bool { return d.Path == configPath })
	if err != nil || i < 0 {
		return found, err
	}
	harmless, err := t.onlyHarmlessKeys(found[i])
	if harmless {
		found = slices.Delete(found, i, i+1)
	}
	return found, err
}

// SharesGitFiles reports whether .git/config and .git/hooks are also those of another working tree.
func (t *Tree) SharesGitFiles() (bool, error) {
	var files git.Files
	own, common := files.Dirs(t.top)
	if own != common || files.Err != nil {
		return true, files.Err
	}
	linked, err := os.ReadDir(filepath.Join(common, "worktrees"))
	if disk.MachineFault(err) {
		return true, err
	}
	return len(linked) > 0, nil
}
