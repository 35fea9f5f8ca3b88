package regex

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	modeSwitch = regexp.MustCompile(`^\(\?([imsxU]*)(?:-([imsxU]*))?\)`)
	modeGroup  = regexp.MustCompile(`^\?([imsxU]*)(?:-([imsxU]*))?:`)
	lookAround = regexp.MustCompile(`^\?(?:[=!>]|<[=!])`)
	namedGroup = regexp.MustCompile(`^\?(?:P?<([\pL\pM\pN_]+)>|'([\pL\pM\pN_]+)')`)
	condition  = regexp.MustCompile(`^\?\((?:(\d+)|<([^>]+)>|'([^']+)')\)`)
)

// takeModes takes a match of modeSwitch or modeGroup, and applies it until the end of the present group.
func (t *translator) takeModes(re *regexp.Regexp) bool {
	parts := t.takeMatch(re)
	if parts == nil {
		return false
	}
	m := &t.modes
	byLetter := map[rune]*bool{'i': &m.ignoreCase, 'x': &m.extended, 's': &m.dotAll, 'm': &m.multiline, 'U': &m.lazy}
	on, off := parts[1], parts[2]
	for _, letter := range on + off {
		*byLetter[letter] = !strings.ContainsRune(off, letter)
	}
	return true
}

// group translates what follows an opening parenthesis.
func (t *translator) group() (string, error) {
	if t.depth == maxNesting {
		return "", errors.New("its groups are nested too deeply")
	}
	outer := t.modes
	opening, err := t.groupOpening()
	if err != nil {
		return "", err
	}
	t.depth++
	inner, err := t.alternatives()
	t.depth--
	if err != nil {
		return "", err
	}
	if !t.take(")") {
		return "", errors.New("a ( has no )")
	}
	t.modes = outer
	return opening + inner + ")", nil
}

func (t *translator) groupOpening() (string, error) {
	if t.takeModes(modeGroup) {
		return "(?:", nil
	}
	if parts := t.takeMatch(lookAround); parts != nil {
		return "(" + parts[0], nil
	}
	if parts := t.takeMatch(condition); parts != nil {
		groups, err := t.groupNumbers(parts[1] + parts[2] + parts[3])
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("(?(%d)", groups[0]), nil
	}
	name := ""
	if parts := t.takeMatch(namedGroup); parts != nil {
		name = parts[1] + parts[2]
	} else if strings.HasPrefix(t.rest, "?") {
		return "", fmt.Errorf("a group that starts with (%.2s is not supported", t.rest)
	}
	t.names = append(t.names, name)
	return "(", nil
}

// groupNumbers gives the numbers of the groups that a name, a number or a negative number refers to, the latest first.
func (t *translator) groupNumbers(name string) (groups []int, err error) {
	number, err := strconv.Atoi(name)
	if number < 0 {
		number += len(t.names) + 1
	}
	if err == nil && number > 0 {
		return []int{number}, nil
	}
	for i, other := range slices.Backward(t.names) {
		if other == name {
			groups = append(groups, i+1)
		}
	}
	if groups == nil {
		return nil, fmt.Errorf("it refers to a group %s, and has none", name)
	}
	return groups, nil
}

func (t *translator) backReference(name string) (string, error) {
	groups, err := t.groupNumbers(name)
	references := make([]string, len(groups))
	for i, group := range groups {
		references[i] = fmt.Sprintf(`\k<%d>`, group)
	}
	return enclose(strings.Join(references, "|"), t.modes.ignoreCase), err
}
