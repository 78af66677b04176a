package gate

// ForPlugins names the gate that vernier's own plugins in an agent's program ask.
const ForPlugins = "plugin"

// A question is about one file to write, or else about one command to run.
type question struct{ Write, Run string }

type answer struct {
	Refusal string `json:"refusal,omitempty"`
	// Path is the file that was judged.
	Path string `json:"path,omitempty"`
}

func init() { Serve(ForPlugins, judge) }

func judge(grants Grants, q question) (a answer) {
	err := grants.Run(q.Run)
	if q.Write != "" {
		a.Path, err = grants.Resolve(q.Write), grants.Write(q.Write)
	}
	if err != nil {
		a.Refusal = err.Error()
	}
	return a
}
