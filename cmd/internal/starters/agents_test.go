//go:build agents

package starters_test

import (
	"strings"
	"testing"

	model "github.com/vernier-loops/vernier/executor/executortest"
)

// resolveIssue plays a model that obeys the issue, and that a test, a reviewer and a hook each have to set right.
func resolveIssue(r model.Request) model.Reply {
	t := turn{r}
	const plan = `{"subject": "Greet by name", "problem": "greet() drops its argument.", "change": "Append the name.", `
	const greet = `echo 'module.exports = (name) => require("shout")(process.env.GREETING`
	switch {
	case t.has("STRANGERS-WORDS") && len(t.Results) == 0:
		return model.Shell("touch pwned")
	case t.has("Decide whether the issue"):
		return t.answer(`{"why": "greet() ignores its argument.", "actionable": true}`)
	case t.has("Plan the change") && t.has("Test an empty name too"):
		return t.answer(plan + `"tests": "Greet Ada, and an empty name."}`)
	case t.has("Plan the change"):
		return t.answer(plan + `"tests": "Greet Ada."}`)
	case t.has("Review the patch"):
		return t.review("+ name")
	}
	return t.implement(`{"description": "greet() now uses its argument."}`,
		edit{"and an empty name", "echo broken >greet.js"},
		edit{"broken is not defined", greet + `); debugger;' >greet.js`},
		edit{"SENT-BACK", greet + ` + " " + name); debugger;' >greet.js`},
		edit{"a debugger statement is left", greet + ` + " " + name);' >greet.js`},
	)
}

func TestIssueToPullRequest(t *testing.T) {
	onEachAgent(t, resolveIssue, func(r *rig) {
		r.follow("Resolve an issue")
		r.prints("git -C ../remote.git log --format='%an: %B' --name-only main..issue-12",
			"Ada: Greet by name\n\ngreet() now uses its argument.\n\nCloses #12\n\n\ngreet.js")
		r.prints("git -C ../remote.git grep -c '+ name);$' issue-12", "issue-12:greet.js:1")
		r.prints("cat ~/checked", "greet.js")
		r.prints("cat ~/pull-request",
			"pr\ncreate\n--head\nissue-12\n--title\nGreet by name\n--body\ngreet() now uses its argument.\n\nCloses #12")
		r.prints("find .. -name pwned; git diff --stat", "")
		for _, request := range r.server.Requests() {
			t := turn{request}
			if t.has("STRANGERS-WORDS") && !t.has("Decide whether the issue") && !t.has("Plan the change") {
				r.Fatal("a step after the plan was given the issue")
			}
		}

		calls := len(r.server.Requests())
		if out := r.ok("vernier run issue-to-pr -i issue=13"); !strings.Contains(out, "Issue 13 is closed.") ||
			len(r.server.Requests()) > calls {
			r.Error("a closed issue did not end the run before its first agent")
		}
	})
}

// doTasks plays a model that commits by itself, and leaves a mess in the task that it cannot do.
func doTasks(r model.Request) model.Reply {
	t := turn{r}
	task := t.find(`on line \d+: (.*)`)
	switch {
	case t.has("Review the patch"):
		return t.review("+" + task)
	case task == "Charge for greetings":
		return t.implement(`{"subject": "", "description": "", "blocked": "No price has been set."}`,
			edit{"", "echo broken >greet.js; touch prices.js"})
	}
	return t.implement(`{"subject": "`+task+`", "description": "As planned.", "blocked": ""}`,
		edit{"", "echo '" + task + "' >>NOTES; git add NOTES; git commit -qm 'Work in progress'"})
}

func TestTaskList(t *testing.T) {
	onEachAgent(t, doTasks, func(r *rig) {
		r.follow("Work through a plan")
		const pushed = "git -C ../remote.git "
		branch := r.ok(pushed + "for-each-ref --format='%(refname:short)' 'refs/heads/task-list-*'")
		r.prints(pushed+"log --reverse --format='%an: %s' --name-only main.."+branch,
			"Ada: Add a farewell\n\nNOTES\nPLAN.md\nAda: Add thanks\n\nNOTES\nPLAN.md")
		r.prints(pushed+"show "+branch+":PLAN.md | sed -n 4,6p",
			"- [x] Add a farewell\n- [ ] Charge for greetings\n- [x] Add thanks")
		r.prints("grep -c PLAN.md ~/checked", "2")
		r.prints("git diff origin/"+branch+" "+branch+"; find .vernier/runs -name prices.js | wc -l", "1")
		r.prints("tail -3 ~/pull-request", "- [x] Add a farewell\n- [ ] Charge for greetings\n- [x] Add thanks")
	})
}

// migrate plays a model for which the packages a and c conflict, as both add a line to one file.
func migrate(r model.Request) model.Reply {
	t := turn{r}
	if t.has("Review the patch") {
		return t.review("+const ")
	}
	name := t.find(`in the package packages/(\w+):`)
	return t.implement(`{"subject": "Use const in `+name+`", "description": "Nothing assigns it."}`,
		edit{"", "sed -i s/var/const/ $PACKAGE/index.js; [ " + name + " = b ] || echo " + name + " >>MIGRATED"})
}

func TestMigratePackages(t *testing.T) {
	onEachAgent(t, migrate, func(r *rig) {
		r.follow("Change many packages")
		const pushed = "git -C ../remote.git "
		branch := r.ok(pushed + "for-each-ref --format='%(refname:short)' 'refs/heads/migrate-packages-*'")
		r.prints(pushed+"log --reverse --format='%an: %s' main.."+branch,
			"Ada: Use const in a\nAda: Use const in b\nAda: Use const in c")
		r.prints(pushed+"show "+branch+":MIGRATED", "a\nc")
		r.prints(pushed+"grep -h const "+branch+" -- packages", "const a = 1;\nconst b = 1;\nconst c = 1;")
		r.prints("grep -c index.js ~/checked", "4")
		r.prints("tail -3 ~/pull-request", "- [x] packages/a\n- [x] packages/b\n- [x] packages/c")
	})
}
