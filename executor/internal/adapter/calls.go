package adapter

// Subject is the arguments of a tool call, as far as they say what it is about.
type Subject struct {
	FilePath      Value `json:"file_path"`
	CamelFilePath Value `json:"filePath"`
	Path          Value `json:"path"`
	Command       Value `json:"command"`
	Pattern       Value `json:"pattern"`
	Skill         Value `json:"skill"`
	URL           Value `json:"url"`
	Query         Value `json:"query"`
	// Raw is all the arguments.
	Raw Value `json:"-"`
}

// UnmarshalJSON also keeps raw as it is.
func (s *Subject) UnmarshalJSON(raw []byte) error {
	type fields Subject
	s.Raw = raw
	Decode(raw, (*fields)(s))
	return nil
}

func (s Subject) String() string {
	for _, v := range []Value{s.FilePath, s.CamelFilePath, s.Command, s.Pattern, s.Path, s.Skill, s.URL, s.Query} {
		if text := v.String(); text != "" {
			return text
		}
	}
	return ""
}

// Call is a tool call that waits for its result.
type Call struct{ Tool, Subject string }

// MaxCalls bounds the calls that wait for their results.
const MaxCalls = 256

// Calls holds the calls that wait for their results. The zero value is ready to use.
type Calls struct{ byID map[string]Call }

// Open remembers a call. Past MaxCalls it forgets the earlier ones, whose results are unlikely to come.
func (c *Calls) Open(id string, call Call) {
	if c.byID == nil || len(c.byID) >= MaxCalls {
		c.byID = map[string]Call{}
	}
	if len(id)+len(call.Tool) < 1024 {
		c.byID[id] = call
	}
}

// Close returns and forgets a call.
func (c *Calls) Close(id string) Call {
	call := c.byID[id]
	delete(c.byID, id)
	return call
}
