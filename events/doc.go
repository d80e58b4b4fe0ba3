// Package events is Muster's vocabulary: the events of the log and their
// encoding, the subjects they travel on, and the job, status, request and
// configuration values that they and the API carry.
//
// Events are forever. A reader skips fields that it does not know, and gets an
// [Unknown] for a type that it does not know.
package events
