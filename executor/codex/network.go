package codex

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// forgetProxy is read by a command's shell as it starts. The program ends a whole command, and drops its output, when
// any part of it asks the proxy for a host, as npm does to look for updates. With no proxy, only that request fails.
const forgetProxy = `if [ -n "${CODEX_NETWORK_PROXY_ACTIVE-}" ]; then
  unset CODEX_NETWORK_PROXY_ACTIVE $(env | sed -n 's|^\([A-Za-z_]*_[Pp][Rr][Oo][Xx][Yy]\)=.*127.0.0.1:.*|\1|p')
fi
`

// setNetwork opens the network to a step with the web, and to one with a shell if the user's own set-up does.
func (b *sandbox) setNetwork(t *adapter.Turn, s *settings) {
	theirs := adapter.Section(s.permissions(), "network")
	open := theirs["enabled"] == true || adapter.Section(s.config, "sandbox_workspace_write")["network_access"] == true
	limited := theirs["domains"] != nil || adapter.Section(s.config, "features", "network_proxy")["domains"] != nil
	switch {
	case t.Web || t.Shell && open && !limited:
		b.network = table{"enabled": true}
		if domains := adapter.Section(theirs, "domains"); domains != nil {
			b.network["domains"] = domains
		}
	case t.Shell && runtime.GOOS == "linux":
		// Behind a proxy that allows no host, commands get a loopback of their own, on which a test can serve.
		// On macOS it would be the machine's.
		b.network, b.proxy = table{"enabled": true, "allow_local_binding": true}, true
		b.hideProxy(t)
	default:
		b.network = table{"enabled": false}
	}
}

// hideProxy has bash and zsh read forgetProxy before the file that they would read first.
func (b *sandbox) hideProxy(t *adapter.Turn) {
	then := func(path string) string { return fmt.Sprintf("if [ -f %s ]; then . %[1]s; fi\n", adapter.Quote(path)) }
	zshFolder := cmp.Or(t.Getenv("ZDOTDIR"), t.Getenv("HOME"))
	b.env["BASH_ENV"] = t.File("shell/bashenv", []byte(forgetProxy+then(t.Getenv("BASH_ENV"))))
	b.env["ZDOTDIR"] = filepath.Dir(t.File("shell/.zshenv", []byte(forgetProxy+then(zshFolder+"/.zshenv"))))
	// zsh looks for its other files in the same folder.
	for _, name := range []string{".zprofile", ".zlogin"} {
		t.File("shell/"+name, []byte(then(filepath.Join(zshFolder, name))))
	}
	if b.access[":root"] == "" {
		b.access[adapter.Real(t.Folder("shell"))] = read
	}
}
