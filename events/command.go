package events

import (
	"regexp"
	"strings"
)

// Command is a program and its arguments, run as they are.
type Command []string

// Shell is the command that runs line with sh -c.
func Shell(line string) Command { return Command{"sh", "-c", line} }

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)

// String is the command as one would type it in a shell.
func (c Command) String() string {
	if len(c) == 3 && c[0] == "sh" && c[1] == "-c" {
		return c[2]
	}
	words := make([]string, len(c))
	for i, word := range c {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
