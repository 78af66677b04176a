package spec_test

import "testing"

func TestFaultsOfAnAgentStep(t *testing.T) {
	const agent = "- {id: a, prompt: p}\n"
	refusedSteps(t, [][2]string{
		{"- {id: a, prompt: p, shell: ‸go test *}", `write a list`},
		{`- {id: a, prompt: p, shell: [‸"*"]}`, "must begin with a program's name"},
		{`- {id: a, prompt: p, shell: [‸"go test | tail"]}`, "each command of a pipeline"},
		{`- {id: a, prompt: p, shell: [‸"gh ${{ input.task }}"]}`, "cannot hold ${{ }}"},
		{"- {id: a, prompt: p, reads: ‸false, writes: [src]}", "cannot have `writes`"},
		{"- {id: a, prompt: p, reads: ‸false, shell: [ls]}", "cannot have `shell`"},
		{"- {id: a, prompt: p, maxWait: ‸6}", "a number and a unit"},
		{"- {id: a, prompt: p, conversation: ‸contnue}", `did you mean "continue"?`},
		{"- {id: a, prompt: p, conversation: ‸a}", "conversation: continue"},
		{"- {id: a, prompt: p, conversation: ‸test}", "not an agent step"},
		{"- {id: b, prompt: p, conversation: ‸a}\n" + agent, "an earlier step"},
		{"- {id: p, parallel: true, steps: [{id: a, prompt: p}, {id: b, prompt: p, conversation: ‸a}]}", "same time"},
		{"- {id: e, each: {in: '1..2'}, steps: [{id: a, prompt: p}]}\n- {id: b, prompt: p, conversation: ‸a}", "each item"},
	})
}
