package row

import "encoding/binary"

// List is byte strings, such as keys, each after its length. The ledger stores lists.
type List []byte

// Append adds an element.
func (l List) Append(element []byte) List {
	return append(binary.AppendUvarint(l, uint64(len(element))), element...)
}

// Next returns the first element and the rest. The list must come from Append, and not be empty.
func (l List) Next() (Cells, List) {
	size, n := binary.Uvarint(l)
	end := n + int(size)
	return Cells(l[n:end:end]), l[end:]
}

// Elements returns the elements, which point into the list.
func (l List) Elements() (elements []Cells, err error) {
	for len(l) > 0 {
		size, n := binary.Uvarint(l)
		if n <= 0 || size > uint64(len(l)-n) {
			return nil, errMalformed
		}
		end := n + int(size)
		elements, l = append(elements, Cells(l[n:end:end])), l[end:]
	}
	return elements, nil
}
