package claude

import "testing"

func TestWithoutGrants(t *testing.T) {
	for text, want := range map[string]string{
		"---\nname: a\n---\nallowed-tools: in the body\n":             "---\nname: a\n---\nallowed-tools: in the body\n",
		"---\nname: a\nallowed-tools:\n  - Bash\n---\nBody\n":         "---\nname: a\n---\nBody\n",
		"---\n{name: a, \"allowed\\x2dtools\": Bash}\n---\nBody\n":    "---\nname: a\n---\nBody\n",
		"---\ndescription: a: b\nallowed-tools: Bash\n---\nBody\n":    "---\ndescription: a: b\nignored-tools: Bash\n---\nBody\n",
		"No frontmatter\nallowed-tools: Bash\n---\nis not touched.\n": "No frontmatter\nallowed-tools: Bash\n---\nis not touched.\n",
	} {
		if got := withoutGrants(text); got != want {
			t.Errorf("withoutGrants(%q) = %q, want %q", text, got, want)
		}
	}
}
