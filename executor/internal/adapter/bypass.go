package adapter

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// bypassFlags turn off the permissions of whichever agent has them.
	bypassFlags = []string{
		"--yolo", "--trust-all-tools", "--approve-for-me", "--allow-all", "--allow-all-tools", "--allow-all-paths",
	}
	// bypassValues do so as the value of a flag or a setting.
	bypassValues = []string{"bypassPermissions", "danger-full-access", "-sdanger-full-access", "yolo"}
	// ownBypassFlags do so only for one program: -y is harmless to npx.
	ownBypassFlags = map[string]string{
		"gemini":       `^-[dlsv]*y[dlsv]*$`,
		"qwen":         `^-y$`,
		"opencode":     `^--auto$`,
		"kiro-cli":     `^-a$`,
		"cursor-agent": `^(-f|--force)$`,
	}
)

// bypass returns the first word with which a known agent would ignore its permissions.
func (p Program) bypass() string {
	command := p.Command()
	// named holds the words that may name the program which gets the next one.
	var named string
	for i, word := range slices.Concat(command, p.Settings.Args) {
		if i == len(command) {
			named += " " + p.name()
		}
		if bypasses(word, named) {
			return word
		}
		if !strings.HasPrefix(word, "-") {
			named += " " + word[strings.LastIndex(word, "/")+1:]
		}
	}
	return ""
}

func bypasses(word, named string) bool {
	flag, _, _ := strings.Cut(word, "=")
	value := strings.Trim(word[strings.LastIndex(word, "=")+1:], `"': `)
	for program, pattern := range ownBypassFlags {
		if strings.Contains(named, program) && regexp.MustCompile(pattern).MatchString(flag) {
			return true
		}
	}
	return strings.HasPrefix(flag, "--dangerously-") || strings.HasPrefix(flag, "--allow-dangerously-") ||
		slices.Contains(bypassFlags, flag) || slices.Contains(bypassValues, value)
}
