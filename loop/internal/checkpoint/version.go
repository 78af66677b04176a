package checkpoint

// A Mode is a Unix file type and permissions, as git writes them. 0 is an absent file.
type Mode uint32

const (
	TypeFIFO    Mode = 0o010000
	TypeFolder  Mode = 0o040000
	TypeFile    Mode = 0o100000
	TypeLink    Mode = 0o120000
	typeMask    Mode = 0o170000
	Permissions Mode = 0o007777
	Unreadable  Mode = 0o200000
)

// Is reports whether m is of a type. What could not be read is of a type only together with Unreadable.
func (m Mode) Is(kind Mode) bool { return m&^Permissions == kind }

// A Version is what a path holds. A folder's id names its listing.
type Version struct {
	Mode Mode
	ID   Sum
}

// Listing returns that of a folder, or "".
func (v Version) Listing() Sum {
	if v.Mode.Is(TypeFolder) {
		return v.ID
	}
	return ""
}

// Leaf returns v, or nothing if v is a folder.
func (v Version) Leaf() Version {
	if v.Mode.Is(TypeFolder) {
		return Version{}
	}
	return v
}

// HasContent reports whether v is a file or a link that could be read.
func (v Version) HasContent() bool { return v.Mode.Is(TypeFile) || v.Mode.Is(TypeLink) }

// Creatable reports whether a checkpoint holds enough to make v again.
func (v Version) Creatable() bool { return v.HasContent() || v.Mode.Is(TypeFIFO) }

// InGit drops the permissions that git does not keep.
func (m Mode) InGit() Mode {
	switch {
	case !m.Is(TypeFile):
		return m
	case m&0o100 != 0:
		return TypeFile | 0o755
	}
	return TypeFile | 0o644
}

// IsFile reports whether v is a regular file that could be read.
func (v Version) IsFile() bool { return v.Mode.Is(TypeFile) }

// IsFolder reports whether v is a folder that could be listed.
func (v Version) IsFolder() bool { return v.Mode.Is(TypeFolder) }

// Folder returns the version of a folder with a listing.
func Folder(listing Sum) Version { return Version{TypeFolder, listing} }
