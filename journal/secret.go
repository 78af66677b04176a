package journal

// Secret describes the value of a variable, without giving it away.
type Secret struct {
	Name string `json:"name"`
	// Check tells whether the variable still has that value: a salt, a dot and a short digest.
	Check string `json:"check"`
}

// Mask says where "[secret:NAME]" stands for a secret in a record. Anywhere else, such text is only text.
type Mask struct {
	Secret
	// Field is the path from the payload, such as "checks.0.detail".
	Field string `json:"field"`
	// At picks, from 0, among the times that the field has "[secret:".
	At []int `json:"at"`
	// Form says how the value was written there, such as "json". It is empty for the value as it is.
	Form string `json:"form,omitempty"`
	// Number says that the string which holds the mask was a JSON number.
	Number bool `json:"number,omitempty"`
}

// SecretFile is a changed file that holds a secret, or held one before.
type SecretFile struct {
	Secret
	// Path starts at the workdir or, with Artifact, at the folder of the artifacts.
	Path     string `json:"path"`
	Artifact bool   `json:"artifact,omitempty"`
	// Written says that it holds the value more often than before. It is never set for an artifact.
	Written bool `json:"written,omitempty"`
}

// Replaced says that a person has let another value take the place of a secret that has changed.
type Replaced struct {
	Secret
	// Now is the check of that value. If it is empty, the mask itself takes the place.
	Now string `json:"now,omitempty"`
}
