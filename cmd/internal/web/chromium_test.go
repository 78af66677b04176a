//go:build browser

package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// chromium is the one headless browser that all tests share, driven over the DevTools pipe. These few calls
// spare CI the minutes that a generated client for the whole protocol takes to build.
var chromium struct {
	cmd   *exec.Cmd
	home  string
	to    *os.File
	from  *bufio.Reader
	calls int
}

// isolate cuts the tests off from the network, if they run real agent programs.
var isolate = func() {}

func TestMain(m *testing.M) {
	isolate()
	code := m.Run()
	if chromium.cmd != nil {
		_ = syscall.Kill(-chromium.cmd.Process.Pid, syscall.SIGKILL)
		_, _ = chromium.cmd.Wait(), os.RemoveAll(chromium.home)
	}
	os.Exit(code)
}

func startChromium(t *testing.T) {
	theirIn, to, err := os.Pipe()
	check(t, err)
	from, theirOut, err := os.Pipe()
	check(t, err)
	home, err := os.MkdirTemp("", "vernier-chromium-")
	check(t, err)
	cmd := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--no-first-run", "--disable-background-networking", "--no-proxy-server", "--window-size=1400,900",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe", "--user-data-dir="+home)
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run .ci/install-browser", err)
	}
	_, _ = theirIn.Close(), theirOut.Close()
	chromium.cmd, chromium.home, chromium.to, chromium.from = cmd, home, to, bufio.NewReader(from)
}

// browser is one test's tab. Tests that have one cannot run in parallel.
type browser struct {
	*testing.T
	session string
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
	if chromium.cmd == nil {
		startChromium(t)
	}
	b := &browser{T: t}
	var target struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &target)
	t.Cleanup(func() { (&browser{T: t}).call("Target.closeTarget", object{"targetId": target.TargetID}, nil) })
	b.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target)
	b.session = target.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", object{}, nil)
	}
	// A spinner would be drawn sixty times a second, with no graphics card.
	still := []object{{"name": "prefers-reduced-motion", "value": "reduce"}}
	b.call("Emulation.setEmulatedMedia", object{"features": still}, nil)
	return b
}

// call also fails the test over a dialog, an exception or a refusal by the page's policy.
func (b *browser) call(method string, params object, result any) {
	b.Helper()
	chromium.calls++
	request := object{"id": chromium.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	raw, _ := json.Marshal(request)
	_, err := chromium.to.Write(append(raw, 0))
	for check(b.T, err); ; {
		raw, err := chromium.from.ReadBytes(0)
		check(b.T, err)
		var m struct {
			ID            int
			Method        string
			SessionID     string
			Result, Error json.RawMessage
		}
		check(b.T, json.Unmarshal(raw[:len(raw)-1], &m))
		switch {
		case m.SessionID != b.session:
		case m.Error != nil, m.Method == "Page.javascriptDialogOpening", m.Method == "Runtime.exceptionThrown",
			m.Method == "Log.entryAdded" && strings.Contains(string(raw), `"source":"security"`):
			b.Fatalf("during %s: %s", method, raw)
		case m.ID == chromium.calls:
			if result != nil {
				check(b.T, json.Unmarshal(m.Result, result))
			}
			return
		}
	}
}

// await returns the first truthy value of an expression.
func (b *browser) await(format string, args ...any) json.RawMessage {
	b.Helper()
	evaluate := func(expression string) json.RawMessage {
		var answer struct {
			Result struct{ Value json.RawMessage }
		}
		b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true}, &answer)
		return answer.Result.Value
	}
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if value := evaluate("(" + expression + ") || undefined"); value != nil {
			return value
		}
	}
	b.Fatalf("never true: %s\nthe page says: %s", expression, evaluate("document.body.innerText"))
	return nil
}

func (b *browser) open(url string) { b.call("Page.navigate", object{"url": url}, nil) }

// sees waits for some text in an element, and for the page to hold no element made from a user's markup.
func (b *browser) sees(selector, text string) {
	b.Helper()
	b.await("[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q)) && !document.querySelector('img')",
		selector, text)
}

// point is a place in the window.
type point struct{ X, Y float64 }

// find returns the middle of an element, once that takes a click there.
func (b *browser) find(selector string) (at point) {
	b.Helper()
	check(b.T, json.Unmarshal(b.await(`(e => {
		e?.scrollIntoView({block: 'nearest'});
		const r = e?.getBoundingClientRect(), at = r && {x: r.x + r.width / 2, y: r.y + r.height / 2};
		return at && e.contains(document.elementFromPoint(at.x, at.y)) &&
			!e.matches(':disabled, [aria-disabled=true]') && at;
	})(document.querySelector(%q))`, selector), &at))
	return at
}

// clickAt uses the mouse. The second click of a double click has the count 2.
func (b *browser) clickAt(at point, count int) {
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent",
			object{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": count}, nil)
	}
}

func (b *browser) click(selector string) {
	b.Helper()
	b.clickAt(b.find(selector), 1)
}

// write replaces the text of a field.
func (b *browser) write(selector, text string) {
	b.Helper()
	b.click(selector)
	b.await("document.activeElement.select() ?? true")
	b.call("Input.insertText", object{"text": text}, nil)
}

var keyCodes = map[string]int{
	"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40,
}

func (b *browser) press(keys ...string) {
	for _, key := range keys {
		event := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": keyCodes[key]}
		if key == "Enter" {
			event["text"] = "\r"
		} else if len(key) == 1 {
			event["text"] = key
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key}, nil)
	}
}

// resize gives the tab the size of another screen, such as a phone's 360 by 740.
func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride",
		object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// screenshots saves the page in both themes and on a phone, if $VERNIER_TEST_SCREENSHOTS names a folder.
func (b *browser) screenshots(name string) {
	dir := os.Getenv("VERNIER_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	save := func(theme string, width, height int, suffix string) {
		b.resize(width, height)
		b.await("document.documentElement.dataset.theme = %q", theme)
		var shot struct{ Data []byte }
		b.call("Page.captureScreenshot", object{}, &shot)
		check(b.T, os.WriteFile(filepath.Join(dir, name+"-"+suffix+".png"), shot.Data, 0o644))
	}
	save("light", 360, 1400, "phone")
	save("dark", 1400, 900, "dark")
	save("light", 1400, 900, "light")
}
