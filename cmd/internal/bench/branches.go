package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	packages        = 300
	filesPerPackage = 100
	install         = "npm ci --offline --no-audit --no-fund"
)

// branchLoop has branches that only use what is installed. The last to start measures the disk that their trees take.
const branchLoop = `steps:
  - id: all
    each: { in: "1..%d", concurrency: %d }
    worktree: true
    steps:
      - id: use
        env: { ITEM: "${{ item }}" }
        run: test -s node_modules/p0/f1.js; if [ $ITEM = %[1]d ]; then du -sk .. > "$HOME/disk" || true; fi
`

// branches times the set-up of forty branches' trees in an npm project, beside one install.
func (b *bench) branches() (rows []row) {
	branchCount := 40 * b.scale
	dir := b.npmProject()
	one := b.once(in(dir, "sh", "-c", install))
	du := exec.Command("du", "-sk", filepath.Join(dir, "node_modules"))
	size, err := du.Output()
	check(err)
	work := fmt.Sprintf("One `npm ci` of %d files", packages*filesPerPackage)
	rows = append(rows, row{work, fmt.Sprintf("%s; %.0f MiB", one, mebibytes(size)), "None", true})

	for _, c := range []struct {
		how, keys   string
		concurrency int
	}{
		{"`setup`", fmt.Sprintf(`"setup": %q`, install), 1},
		{"`setup`", fmt.Sprintf(`"setup": %q`, install), 4},
		{"`copy`", `"copy": "node_modules"`, 4},
	} {
		b.write("branches/vernier.config.local.json", `{"worktree": {`+c.keys+`}}`)
		loop := b.write("branches.loop.yaml", fmt.Sprintf(branchLoop, branchCount, c.concurrency))
		all := b.once(in(dir, b.vernier, "run", loop))
		size, err := os.ReadFile(filepath.Join(b.dir, "disk"))
		check(err)
		rows = append(rows, row{
			fmt.Sprintf("%d branches, %d at a time, by %s", branchCount, c.concurrency, c.how),
			fmt.Sprintf("%s: %.1f installs; %.0f MiB", all, all.cpu.Seconds()/one.cpu.Seconds(), mebibytes(size)),
			"None", true,
		})
	}
	return rows
}

// npmProject makes a repository whose packages are archives in it, so that no install needs a network.
func (b *bench) npmProject() string {
	var needs []string
	for i := range packages {
		name := fmt.Sprint("p", i)
		b.write("branches/vendor/"+name+".tgz", npmPackage(name))
		needs = append(needs, fmt.Sprintf(`%q: "file:vendor/%[1]s.tgz"`, name))
	}
	b.write("branches/package.json", `{"name": "app", "dependencies": {`+strings.Join(needs, ", ")+`}}`)
	b.write("branches/.gitignore", "node_modules\nvernier.config.local.json\n")
	dir := b.folder("branches")
	// This fills npm's cache too.
	b.once(in(dir, "sh", "-ec", "npm install --offline --no-audit --no-fund; rm -r node_modules; "+
		"git init -q; git add -A; git -c user.name=bench -c user.email=bench@localhost commit -qm Start"))
	return dir
}

func npmPackage(name string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for i := range filesPerPackage {
		file, text := fmt.Sprintf("f%d.js", i), lines(100, "exports."+name+"_%d = 1;\n")
		if i == 0 {
			file, text = "package.json", fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name)
		}
		check(archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		check(err)
	}
	check(archive.Close())
	check(zipped.Close())
	return out.String()
}

// mebibytes reads what `du -sk` has printed.
func mebibytes(du []byte) float64 {
	size, err := strconv.ParseFloat(strings.Fields(string(du))[0], 64)
	check(err)
	return size / 1024
}
