package events

import (
	"errors"
	"fmt"
)

// Code is the stable part of an error from the API.
type Code string

// The codes, which follow HTTP's.
const (
	CodeInvalid  Code = "400"
	CodeDenied   Code = "403"
	CodeNotFound Code = "404"
	CodeConflict Code = "409"
	CodeTooLarge Code = "413"
	CodeInternal Code = "500"
	// CodeUnavailable is worth trying again: no dispatcher leads, or it could not commit.
	CodeUnavailable Code = "503"
	CodeNoSpace     Code = "507"
)

// Error is a refusal with a code.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the first [*Error] in err's chain, or "".
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}
