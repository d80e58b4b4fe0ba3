// Package journal owns everything that Muster keeps in JetStream: the log with
// its running hash and archive, snapshots, submissions, job output and the
// leader's lease. It also reads a data folder that no dispatcher serves, and
// makes and restores backups.
//
// A dispatcher calls [Create], reads the log, and appends through a [Writer].
// Anyone else calls [Attach] with a connection, or [Open] with a place. Reading
// needs only pull consumers, get-message and stream info.
//
// Calls ride out a reconnect or a stream election, and return [ErrUnavailable]
// when that takes too long.
package journal
