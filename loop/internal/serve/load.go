package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/skills"
)

// arguments are those of the server's own tools.
type arguments struct {
	Name, Reason, Path string
	Offset             int64
}

func (v *service) addOwnTools() {
	const (
		name   = `"name":{"type":"string","description":"The skill's name"}`
		reason = `"reason":{"type":"string","description":"Why, in a few words"}`
		file   = `"path":{"type":"string","description":"A path relative to the skill's folder"},` +
			`"offset":{"type":"integer","description":"The byte to go on from, when an earlier call was cut short"}`
	)
	add := func(tool, description, schema string, handle func(arguments) *mcp.CallToolResult) {
		v.protocol.AddTool(&mcp.Tool{
			Name: tool, Description: description, InputSchema: json.RawMessage(`{"type":"object",` + schema + `}`),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
		}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var a arguments
			if err := json.Unmarshal(argumentsOf(call), &a); err != nil {
				return refuse("input.invalid", "", "the arguments do not fit the input schema of %s: %v",
					tool, err), nil
			}
			return handle(a), nil
		})
	}
	add(skills.ToolList, "List the skills that you can load, and when to use each.", `"properties":{}`, v.list)
	add(skills.ToolGet, "Load a skill: get its instructions, folder and files, and activate its tools.",
		`"properties":{`+name+`,`+reason+`},"required":["name"]`, v.withSkill(v.get))
	add(skills.ToolRead, "Read a text file that comes with a skill.",
		`"properties":{`+name+`,`+file+`},"required":["name","path"]`, v.withSkill(v.read))
	add(skills.ToolDeactivate, "Say that you have finished with a skill. Its tools are locked again.",
		`"properties":{`+name+`,`+reason+`},"required":["name"]`, v.withSkill(v.deactivate))
}

// argumentsOf gives an empty object for a call without arguments.
func argumentsOf(call *mcp.CallToolRequest) []byte {
	if raw := call.Params.Arguments; len(raw) > 0 && string(raw) != "null" {
		return raw
	}
	return []byte("{}")
}

func (v *service) withSkill(
	handle func(*skills.Skill, arguments) *mcp.CallToolResult,
) func(arguments) *mcp.CallToolResult {
	return func(a arguments) *mcp.CallToolResult {
		if skill := v.byName[a.Name]; skill != nil {
			return handle(skill, a)
		}
		hint := suggest.DidYouMean(a.Name, slices.Collect(maps.Keys(v.byName)))
		return refuse("skill.unknown", "", "no skill here is named %.80q; %s",
			a.Name, strings.TrimSpace(hint+" "+skills.ToolList+" gives the names."))
	}
}

func (v *service) list(arguments) *mcp.CallToolResult {
	var b strings.Builder
	for _, skill := range v.Skills {
		switch {
		case v.isActive(skill.Name):
			fmt.Fprintf(&b, "- %s (active): %s\n", skill.Name, skill.Trigger())
		case !skill.Manual():
			fmt.Fprintf(&b, "- %s: %s\n", skill.Name, skill.Trigger())
		}
	}
	if b.Len() == 0 {
		return answer("There are no skills to load.")
	}
	return answer(b.String())
}

func (v *service) get(skill *skills.Skill, a arguments) *mcp.CallToolResult {
	const mostListed = 200
	files, err := skill.Files()
	if err != nil {
		return refuse("skill.unreadable", skill.Name, "%v", err)
	}
	body, err := skill.Body()
	if err != nil {
		return refuse("skill.unreadable", skill.Name, "%v", err)
	}
	files = slices.DeleteFunc(files, func(name string) bool { return name == "SKILL.md" })
	text := fmt.Sprintf("Skill %s is active. Follow its instructions.\nFolder: %s\n",
		skill.Name, filepath.Dir(skill.Path()))
	if len(files) > mostListed {
		files = append(files[:mostListed], fmt.Sprintf("and %d more", len(files)-mostListed))
	}
	if len(files) > 0 {
		text += fmt.Sprintf("Files, for %s:\n- %s\n", skills.ToolRead, strings.Join(files, "\n- "))
	}
	v.setActive(skill.Name, true, a.Reason)
	return answer(text + "\n" + body)
}

func (v *service) deactivate(skill *skills.Skill, a arguments) *mcp.CallToolResult {
	v.setActive(skill.Name, false, a.Reason)
	return answer(fmt.Sprintf("Skill %s is not active.", skill.Name))
}

func (v *service) read(skill *skills.Skill, a arguments) *mcp.CallToolResult {
	name := path.Clean(strings.TrimPrefix(a.Path, filepath.Dir(skill.Path())+"/"))
	f, err := openFile(skill, name)
	if err != nil {
		return refuse("file.refused", skill.Name, "%v", err)
	}
	defer f.Close()
	text, err := readPage(f, a.Offset)
	if err != nil {
		return refuse("file.refused", skill.Name, "%s: %v", name, err)
	}
	if name == "SKILL.md" {
		// The instructions have reached the model, whichever tool brought them.
		v.setActive(skill.Name, true, a.Reason)
	}
	return answer(text)
}

// openFile opens one of the skill's own files. The root holds even if a link appears after the listing.
func openFile(skill *skills.Skill, name string) (*os.File, error) {
	files, err := skill.Files()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(files, name) {
		why := fmt.Sprintf("%.200q is not one of the skill's files. %s", name, suggest.DidYouMean(name, files))
		return nil, errors.New(strings.TrimSpace(why))
	}
	dir, own := filepath.Split(skill.Path())
	if name == "SKILL.md" {
		name = own
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readPage returns the text from offset on, and says how to go on if that is more than one result holds.
func readPage(f *os.File, offset int64) (string, error) {
	page := make([]byte, maxResult+1)
	n, err := f.ReadAt(page, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	more := ""
	if n > maxResult {
		for n = maxResult; n > maxResult-utf8.UTFMax && !utf8.RuneStart(page[n]); {
			n--
		}
		more = fmt.Sprintf("\n[cut short: call again with offset %d]", offset+int64(n))
	}
	text := source.Decode(page[:n])
	if strings.ContainsRune(text, 0) {
		return "", errors.New("this is not a text file; use it from the skill's folder")
	}
	return text + more, nil
}
