package registry

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAddressesAsPeoplePasteThem(t *testing.T) {
	t.Chdir(t.TempDir())
	const kit = "https://github.com/acme/kit"
	for address, want := range map[string]pasted{
		"acme/kit":                              {url: kit},
		" acme/kit@v1\n":                        {url: kit, ref: "v1"},
		"acme/kit/skills/a#dev/x":               {url: kit, ref: "dev/x", folder: "skills/a"},
		"github.com/acme/kit/":                  {url: kit},
		kit + "?tab=readme-ov-file#readme":      {url: kit},
		kit + ".git#feature/new":                {url: kit + ".git", ref: "feature/new"},
		kit + ".git//skills@v1":                 {url: kit + ".git", ref: "v1", folder: "skills"},
		kit + "/tree/main/my%20skills/":         {url: kit, refAndFolder: "main/my skills"},
		kit + "/blob/v1/a/SKILL.md?plain=1#L10": {url: kit, refAndFolder: "v1/a/SKILL.md"},

		"https://raw.githubusercontent.com/acme/kit/refs/heads/main/a": {url: kit, refAndFolder: "main/a"},
		"https://example.com/a/b/kit/-/tree/main/x?ref_type=heads": {
			url: "https://example.com/a/b/kit", refAndFolder: "main/x",
		},
		"https://example.com/a/b/tree/kit.git": {url: "https://example.com/a/b/tree/kit.git"},
		"https://example.com/a/b/kit":          {url: "https://example.com/a/b/kit"},
		"git@example.com:acme/kit.git#v1":      {url: "git@example.com:acme/kit.git", ref: "v1"},
	} {
		equal(t, address, must(parseAddress(address)), want)
	}
}

// planned returns each skill that an Add would install, with its path and ref.
func planned(t *testing.T, r Registry, address string, names ...string) (skills string) {
	t.Helper()
	p, err := r.Add(t.Context(), address, names...)
	try(t, err)
	defer p.Close()
	for _, c := range p.Changes {
		skills += fmt.Sprintf("%s=%s@%s ", c.Name, c.Path, c.Ref)
	}
	return skills
}

func TestAFolderOrPageChoosesItsSkills(t *testing.T) {
	u := newUpstream(t, map[string]string{
		"SKILL.md": md("kit", ""), "skills/a/SKILL.md": md("a", ""), "skills/a/notes/x.md": "",
		"skills/a/inner/SKILL.md": md("inner", ""), "skills/b/SKILL.md": md("b", ""), "alias": "-> skills/b",
	})
	u.git("", "branch", "feature/new")
	config := filepath.Join(t.TempDir(), "gitconfig")
	try(t, os.WriteFile(config, fmt.Appendf(nil, "[url %q]\ninsteadOf = https://example.com/acme/kit\n", u.dir), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	const kit = "https://example.com/acme/kit"
	r := newRegistry(t)
	for address, want := range map[string]string{
		kit:                                      "kit=.@ a=skills/a@ b=skills/b@ ",
		kit + "/tree/feature/new/skills":         "a=skills/a@feature/new b=skills/b@feature/new ",
		kit + "/blob/main/skills/a/SKILL.md":     "a=skills/a@main ",
		kit + "/blob/main/skills/a/notes/x.md":   "a=skills/a@main ",
		kit + "/blob/main/SKILL.md":              "kit=.@main ",
		kit + "/tree/main/alias":                 "b=skills/b@main ",
		u.dir + "/skills/a/inner":                "inner=skills/a/inner@ ",
		u.dir + "/skills/b/SKILL.md#feature/new": "b=skills/b@feature/new ",
	} {
		equal(t, address, planned(t, r, address), want)
	}
	_, err := r.Add(t.Context(), kit+"/tree/main/skills/c")
	mentions(t, err, "has no committed skill at skills/c; the repository has ., skills/a, skills/b")
}

func TestALinkInsideTheSourceIsStoredAsAFile(t *testing.T) {
	u := newUpstream(t, map[string]string{
		"SPEC.md": "spec", "shared/run": "#!/bin/sh\n", "shared/spec": "-> ../SPEC.md", "text.md": md("a", "linked"),
		"a/SKILL.md": "-> ../text.md", "a/lib": "-> ../shared", "a/through": "-> lib/../SPEC.md",
		"b/SKILL.md": md("b", ""), "b/up": "-> ..",
		"c/SKILL.md": md("c", ""), "c/out": "-> /etc/hostname",
		"d/SKILL.md": md("d", ""), "d/circle": "-> circle",
	})
	r := newRegistry(t)
	p := apply(r.Add(t.Context(), u.dir))
	equal(t, "files", fmt.Sprint(p.Changes[0].Files[1:]), "[{lib/run 10 true} {lib/spec 4 false} {through 4 false}]")
	mentions(t, p.Skipped, "leads back to itself: b/up", "does not hold: c/out", "does not hold: d/circle")
	other := elsewhere(t, r)
	must(other.Sync(t.Context()))
	equal(t, "body", body(other, "a"), "linked")
}

func TestASkillIsFoundByItsDeclaredName(t *testing.T) {
	u := newUpstream(t, map[string]string{"skills/react/SKILL.md": md("acme-react", "one")})
	r := newRegistry(t)
	_, err := r.Add(t.Context(), u.dir, "react")
	mentions(t, err, "--skill acme-react", `"skillRules": "lenient"`, "vernier.config.json")
	apply(r.Add(t.Context(), u.dir, "acme-react"))
	u.commit(map[string]string{"skills/react/SKILL.md": "gone", "moved/react/SKILL.md": md("acme-react", "two")})
	apply(r.Update(t.Context()))
	equal(t, "body", body(r, "acme-react"), "two")
}

// What is taken from an address is safe to give to git and to write to the lock file.
func FuzzAddress(f *testing.F) {
	for _, address := range []string{
		"acme/kit/skills/a#dev/x",
		"//a:b@",
		"ssh://ann@example.com:token@example.com/a/b",
		"git@example.com:acme/kit.git//skills@v1",
		"https://example.com/a/b/-/tree/main/x?ref_type=heads",
		"https://ann:token@example.com/a/b/blob/v1/SKILL.md#L1",
		"https://raw.githubusercontent.com/acme/kit/refs/heads/main/a",
	} {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		p, err := parseAddress(address)
		if err != nil || checkSource(p.url, p.ref) != nil {
			return
		}
		if strings.HasPrefix(p.url, "-") || strings.HasPrefix(p.ref, "-") {
			t.Errorf("git would take a part of %+v for an option", p)
		}
		u, err := url.Parse(p.url)
		// To git, an address with no scheme is a path.
		if err != nil || u.Scheme == "" {
			return
		}
		if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && strings.HasPrefix(u.Scheme, "http") {
			t.Errorf("%q has credentials", p.url)
		}
		if p.refAndFolder != "" && (p.ref != "" || p.folder != "" || u.RawQuery != "" || u.Fragment != "") {
			t.Errorf("%+v has more of its page than the repository", p)
		}
	})
}
