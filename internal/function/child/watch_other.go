//go:build !linux

package child

// pipeRoom is what the smallest pipes hold.
const pipeRoom = 4 << 10

func (c *Child) widenInput(int) {}

// unread returns how many bytes wait in the child's input. Here it cannot be seen, and is 0.
func (c *Child) unread() int { return 0 }

// Activity returns what the child is doing. Here it cannot be seen.
func (c *Child) Activity() Activity { return Unknown }

// MachineMemory returns the bytes that this process and its children can have. Here it is that
// of a small laptop.
func MachineMemory() int64 { return 8 << 30 }
