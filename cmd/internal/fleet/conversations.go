package fleet

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
)

// conversationFilter keeps from the store each file of an agent's conversation that holds a secret. An agent can
// take up only the exact bytes, so they cannot be masked. The next worker starts that conversation afresh.
type conversationFilter struct {
	secrets *secret.Set
	// holdsSecret has what was found in a file as it once stood, by its name and stamp.
	holdsSecret map[file]bool
}

func inConversation(name string) bool {
	folder, _, _ := strings.Cut(strings.TrimPrefix(name, partRun+"/"), "/")
	return within(name, partRun) && strings.HasSuffix(folder, runfolder.ConversationName(""))
}

// apply returns the files that may be stored. A nil filter leaves none out.
func (c *conversationFilter) apply(files []file) []file {
	if c == nil || c.secrets.Empty() {
		return files
	}
	known := c.holdsSecret
	c.holdsSecret = map[file]bool{}
	return slices.DeleteFunc(files, func(f file) bool {
		if !f.mode.IsRegular() || !inConversation(f.name) {
			return false
		}
		holds, seen := known[f]
		if !seen {
			holds = c.search(f)
		}
		c.holdsSecret[f] = holds
		return holds
	})
}

// search also reports a file that cannot be read.
func (c *conversationFilter) search(f file) bool {
	found, err := c.secrets.Count(func(w io.Writer) error {
		in, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer in.Close()
		_, err = io.Copy(w, in)
		return err
	})
	return err != nil || len(found) > 0
}
