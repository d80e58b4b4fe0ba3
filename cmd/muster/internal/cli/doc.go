// Package cli is the muster command: its flags, the wiring from them to the
// other packages, and its exit statuses. Each command has a file of its own,
// and a line in commands.go.
package cli
