// Package input reads what people write: job files, job flags, JSON requests,
// the configuration and other YAML files of Muster's.
//
// Reading is strict. An unknown or repeated key is an error, and text is kept
// as it was typed. Every error is an *events.Error with CodeInvalid or
// CodeTooLarge that names the file, the line and the key.
package input
