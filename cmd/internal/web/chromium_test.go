//go:build browser

package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// browser is a tab of headless Chromium, driven over the DevTools pipe. These few calls
// spare CI the minutes that a generated client for the whole protocol takes to build.
type browser struct {
	*testing.T
	to      *os.File
	from    *bufio.Reader
	session string
	calls   int
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
	theirIn, to, err := os.Pipe()
	check(t, err)
	from, theirOut, err := os.Pipe()
	check(t, err)
	home, err := os.MkdirTemp("", "vernier-chromium-")
	check(t, err)
	cmd := exec.Command(
		"chromium",
		"--headless",
		"--no-sandbox",
		"--disable-gpu",
		"--disable-dev-shm-usage",
		"--no-first-run",
		"--disable-background-networking",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--no-proxy-server",
		"--window-size=1400,900",
		"--remote-debugging-pipe",
		"--user-data-dir="+home,
	)
	cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = []string{
		"HOME=" + home,
		"PATH=" + os.Getenv("PATH"),
	}, []*os.File{
		theirIn,
		theirOut,
	}, &syscall.SysProcAttr{
		Setpgid: true,
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run .ci/install-browser", err)
	}
	_, _ = theirIn.Close(), theirOut.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = cmd.Wait(), to.Close(), from.Close(), os.RemoveAll(home)
	})
	b := &browser{T: t, to: to, from: bufio.NewReader(from)}
	var target struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &target)
	b.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target)
	b.session = target.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", object{}, nil)
	}
	return b
}

// call also fails the test over a dialog, an exception or a refusal by the page's policy.
func (b *browser) call(method string, params object, result any) {
	b.Helper()
	b.calls++
	request := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	raw, _ := json.Marshal(request)
	_, err := b.to.Write(append(raw, 0))
	for check(b.T, err); ; {
		raw, err := b.from.ReadBytes(0)
		check(b.T, err)
		var m struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
		}
		check(b.T, json.Unmarshal(raw[:len(raw)-1], &m))
		switch {
		case m.Error != nil, m.Method == "Page.javascriptDialogOpening", m.Method == "Runtime.exceptionThrown",
			m.Method == "Log.entryAdded" && strings.Contains(string(raw), `"source":"security"`):
			b.Fatalf("during %s: %s", method, raw)
		case m.ID == b.calls:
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

// click uses the mouse, once the element is what lies under it.
func (b *browser) click(selector string) {
	b.Helper()
	var at struct{ X, Y float64 }
	check(b.T, json.Unmarshal(b.await(`(e => {
		e?.scrollIntoView({block: 'nearest'});
		const r = e?.getBoundingClientRect(), at = r && {x: r.x + r.width / 2, y: r.y + r.height / 2};
		return at && e.contains(document.elementFromPoint(at.x, at.y)) && at;
	})(document.querySelector(%q))`, selector), &at))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent",
			object{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}, nil)
	}
}

func (b *browser) press(keys ...string) {
	for _, key := range keys {
		event := object{
			"type":                  "keyDown",
			"key":                   key,
			"windowsVirtualKeyCode": map[string]int{"Enter": 13, "Tab": 9}[key],
		}
		if key == "Enter" {
			event["text"] = "\r"
		} else if len(key) == 1 {
			event["text"] = key
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key}, nil)
	}
}
