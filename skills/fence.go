package skills

import (
	"fmt"
	"strings"
)

// Fence returns the text that embeds snapshots in a prompt, or "" for none.
func Fence(snapshots []*Skill) (string, error) {
	if len(snapshots) == 0 {
		return "", nil
	}
	attribute := strings.NewReplacer(`"`, "&quot;", "<", "&lt;", ">", "&gt;", "\n", "&#10;")
	var b strings.Builder
	b.WriteString("## Agent Skills\n\nFollow these skills in this task. Paths in a skill are relative to its `dir`.\n")
	for _, s := range snapshots {
		body, err := s.Body()
		if err != nil {
			return "", err
		}
		body = strings.ReplaceAll(body, skillDirVariable, s.Dir)
		fmt.Fprintf(&b, "\n<skill name=\"%s\" dir=\"%s\">\n%s\n</skill>\n",
			attribute.Replace(s.Name), attribute.Replace(s.Dir), strings.ReplaceAll(body, "</skill", `<\/skill`))
	}
	return b.String(), nil
}

// Query returns the block that tells an agent, launched by something else, which files to read, or ""
// for no skills. Built-in skills must be unpacked first.
func Query(bound []*Skill) string {
	if len(bound) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("<agent_skills>\n")
	b.WriteString("Read each of these files now, and follow it. Paths in a file are relative to its folder.\n")
	for _, s := range bound {
		b.WriteString("@" + s.Path() + "\n")
	}
	return b.String() + "</agent_skills>\n"
}

// Bootstrap returns the instruction, for an agent's definition, that makes it load the skills bound to key.
// More arguments for the query, such as --loop and its value, may follow.
func Bootstrap(key string, more ...string) string {
	command := "vernier skills query"
	for _, word := range append([]string{key}, more...) {
		if !isKey(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		command += " " + word
	}
	return "Load your skills before you start. Skip this if your prompt already has them: " +
		"as an `<agent_skills>` block,\n" +
		"an `## Agent Skills` section, or /" + ServerName + ": commands. Otherwise run this once:\n\n" +
		"    " + command + "\n\n" +
		"Read every file that it lists and follow it. If it prints nothing, you have no skills to load.\n"
}
