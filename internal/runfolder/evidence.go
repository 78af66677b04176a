package runfolder

import (
	"fmt"
	"net/url"

	"github.com/vernier-loops/vernier/internal/stored"
)

var evidenceSuffixes = map[string]string{
	stored.RolePrompt: "-prompt.md",
	stored.RoleEvents: "-events.jsonl",
	stored.RoleFinal:  "-final.md",
	stored.RoleStdout: "-stdout.log",
	stored.RoleStderr: "-stderr.log",
	stored.RoleLog:    "-output.log",
}

// EvidencePrefix begins the names of an attempt's files. number counts all attempts of the run, from 1.
func EvidencePrefix(number int, stepID string) string { return fmt.Sprintf("%04d-%s", number, stepID) }

// EvidenceName names the file of an attempt that has a role.
func EvidenceName(prefix, role string) string { return prefix + evidenceSuffixes[role] }

// ConversationName names the folder of the conversation that an attempt began, or took a copy of.
func ConversationName(prefix string) string { return prefix + "-conversation" }

// SettingsName names the folder of the user's own settings for an executor, as the run found them.
func SettingsName(executorID string) string {
	return "agent-settings/for-" + url.PathEscape(executorID)
}
