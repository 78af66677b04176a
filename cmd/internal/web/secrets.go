package web

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
)

// A run keeps files exact, so the page masks them as it shows them. That takes the values, which this process
// may lack. The journal says which changes hold a secret, and what cannot be masked is not shown.

// secretsFor returns the secrets with which to mask the files that shown picks, and whether those hold any.
func (f *followed) secretsFor(shown func(*journal.Record, journal.SecretFile) bool) (*secret.Set, bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.secrets == nil {
		var err error
		if f.secrets, err = f.project.SecretsOf(f.id); err != nil {
			return nil, false, err
		}
	}
	// A damaged journal is reported with the run. Its sound records are here all the same.
	_ = f.catchUp()
	held := false
	for _, row := range f.timeline.Rows {
		for _, r := range row.Records {
			if r.Effects == nil {
				continue
			}
			for _, file := range r.Effects.Secrets {
				if !shown(r, file) {
					continue
				}
				if !f.secrets.Has(file.Secret) {
					return nil, false, f.cannotMask(file)
				}
				held = true
			}
		}
	}
	return f.secrets, held, nil
}

func (f *followed) cannotMask(file journal.SecretFile) error {
	why := fmt.Sprintf("%s holds the value that %s had in the run, and that cannot be masked without it",
		file.Path, file.Name)
	if file.Artifact {
		return conflict(fmt.Errorf("this artifact is not shown: %s; `vernier show %s` says where it is", why, f.id))
	}
	return conflict(fmt.Errorf("these changes are not shown: %s; `vernier diff %s` prints them as they are", why, f.id))
}

func (f *followed) secretsForArtifact(name string) (*secret.Set, error) {
	secrets, _, err := f.secretsFor(func(_ *journal.Record, file journal.SecretFile) bool {
		return file.Artifact && file.Path == path.Clean(name)
	})
	return secrets, err
}

// binaryData matches the encoded content of a binary file in a patch, in which no mask can stand.
var binaryData = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^((?:literal|delta) \d+\n)(?:[A-Za-z]\S*(?:\n|\z))+`)
})

// patchMasker returns the function that masks a patch of the changes at an address.
func (f *followed) patchMasker(address string) (func(string) string, error) {
	secrets, held, err := f.secretsFor(func(r *journal.Record, file journal.SecretFile) bool {
		return !file.Artifact && (address == "" || r.Within(address))
	})
	return func(patch string) string {
		if held {
			patch = binaryData().ReplaceAllString(patch, "$1")
		}
		return secrets.Mask(patch)
	}, err
}

// noAddress is within no step, as no id has a space.
const noAddress = " "

// excerpt is readExcerpt with secrets masked. Evidence, which lies in no subfolder, was masked as it was written.
func (f *followed) excerpt(name string, limit int64) (*excerpt, error) {
	e, err := readExcerpt(f.dir, name, limit)
	if err != nil || !strings.Contains(name, "/") {
		return e, err
	}
	// A patch may be of any step. Other files, such as skills, are of none.
	address := noAddress
	if strings.HasPrefix(name, runfolder.SavedName+"/") || strings.HasPrefix(name, runfolder.PatchesName+"/") {
		address = ""
	}
	mask, err := f.patchMasker(address)
	if err != nil {
		return nil, err
	}
	if e.Omitted == 0 {
		e.Head = mask(e.Head)
		return e, nil
	}
	// With the mark of a cut beside it, a piece of a secret is masked too.
	e.Head, e.Tail = strings.TrimSuffix(mask(e.Head+"…"), "…"), strings.TrimPrefix(mask("…"+e.Tail), "…")
	return e, nil
}
