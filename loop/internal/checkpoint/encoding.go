package checkpoint

import "encoding/binary"

// AppendText appends text after its length.
func AppendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// A Decoder reads what AppendUvarint and AppendText wrote. Bad is set once the text has ended too soon.
type Decoder struct {
	Rest string
	Bad  bool
}

func (d *Decoder) Number() uint64 {
	value, n := binary.Uvarint([]byte(d.Rest[:min(len(d.Rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		*d = Decoder{Bad: true}
		return 0
	}
	d.Rest = d.Rest[n:]
	return value
}

func (d *Decoder) Text() string {
	n := d.Number()
	if n > uint64(len(d.Rest)) {
		*d = Decoder{Bad: true}
		return ""
	}
	text := d.Rest[:n]
	d.Rest = d.Rest[n:]
	return text
}
