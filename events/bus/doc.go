// Package bus owns how a Muster process gets a NATS connection, and who may do
// what with it.
//
// A dispatcher calls [Open], which starts the embedded server or joins an
// external cluster. Everyone else calls [Connect] with a credential, which is
// one line of text.
//
// Two accounts keep them apart. The dispatcher and JetStream are in MUSTER.
// Clients and agents are in CLIENTS, which imports only the subjects that they
// need, so that no reply subject of theirs can name anything in MUSTER. The
// server stamps each imported request with the user that sent it, and
// [Bus.Identify] reads that stamp.
//
// A credential is a principal and its signature by the dispatcher's key. Only
// named credentials have a record, so that they can be listed and revoked.
// Those of instances and supervisors last until the log says that they ended.
package bus
