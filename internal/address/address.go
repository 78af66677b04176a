// Package address makes and reads the addresses that say which part of a run a record is about.
package address

import (
	"iter"
	"strconv"
	"strings"
)

// Address is unique in a run. "repair[2]/implement#1" is the first attempt of the step `implement` in the second
// pass of the block `repair`. The empty address is the run as a whole.
type Address string

// Child returns the address of a step in the block, pass or item a.
func (a Address) Child(id string) Address {
	if a == "" {
		return Address(id)
	}
	return a + "/" + Address(id)
}

// WithIndex returns the address of a pass or an item of the block a. Passes count from 1, and items from 0.
func (a Address) WithIndex(index int) Address {
	return a + "[" + Address(strconv.Itoa(index)) + "]"
}

// WithAttempt returns the address of an attempt of the step a.
func (a Address) WithAttempt(number int) Address {
	return a + "#" + Address(strconv.Itoa(number))
}

// Step returns the address without its attempt.
func (a Address) Step() Address {
	step, _, _ := strings.Cut(string(a), "#")
	return Address(step)
}

// Attempt returns the number of the attempt, or 0 if the address is not an attempt's.
func (a Address) Attempt() int {
	_, digits, found := strings.Cut(string(a), "#")
	if !found {
		return 0
	}
	number, _ := strconv.Atoi(digits)
	return number
}

// Block returns the block that a pass or an item belongs to. Any other address is returned without its attempt.
func (a Address) Block() Address {
	step := a.Step()
	open := strings.LastIndexByte(string(step), '[')
	if open < 0 || !strings.HasSuffix(string(step), "]") {
		return step
	}
	return step[:open]
}

// Parent returns what a lies in: an attempt's step, the block of a pass or an item,
// or the block, pass or item that holds a step. For a step at the top it is empty.
func (a Address) Parent() Address {
	if step := a.Step(); step != a {
		return step
	}
	if block := a.Block(); block != a {
		return block
	}
	return a[:max(strings.LastIndexByte(string(a), '/'), 0)]
}

// Part is one step of an address, such as "repair[2]".
type Part struct {
	ID string
	// Index is the pass or item, if Indexed.
	Index   int
	Indexed bool
}

// Parts yields the steps of the address, from the outermost.
func (a Address) Parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		if a == "" {
			return
		}
		for text := range strings.SplitSeq(string(a.Step()), "/") {
			if !yield(parsePart(text)) {
				return
			}
		}
	}
}

// Last returns the innermost step of the address.
func (a Address) Last() Part {
	step := string(a.Step())
	return parsePart(step[strings.LastIndexByte(step, '/')+1:])
}

func parsePart(text string) Part {
	id, digits, indexed := strings.Cut(text, "[")
	if !indexed {
		return Part{ID: id}
	}
	index, _ := strconv.Atoi(strings.TrimSuffix(digits, "]"))
	return Part{ID: id, Index: index, Indexed: true}
}

// Within reports whether a is outer or lies inside it.
func (a Address) Within(outer Address) bool {
	rest, ok := strings.CutPrefix(string(a), string(outer))
	return ok && (rest == "" || strings.ContainsAny(rest[:1], "#/["))
}

// Names reports whether one of the address's steps has that id.
func (a Address) Names(id string) bool {
	for part := range a.Parts() {
		if part.ID == id {
			return true
		}
	}
	return false
}

var inFileName = strings.NewReplacer("/", ".", "[", "-", "]", "", "#", "-")

// FileName spells the address as one name that needs no quotes in a shell.
func (a Address) FileName() string { return inFileName.Replace(string(a)) }

func (a Address) String() string { return string(a) }
