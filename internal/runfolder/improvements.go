package runfolder

// Improvements holds a folder for each search of `vernier improve`.
func (r Root) Improvements() string { return r.join("improvements") }
