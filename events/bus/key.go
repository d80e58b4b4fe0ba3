package bus

import (
	"crypto/hmac"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/muster/muster/events"
)

// key signs credentials. Only dispatchers hold it. On an external cluster their
// NATS keys are derived from it too.
type key []byte

const keyBytes = 32

func newKey() (string, error) {
	k := make([]byte, keyBytes)
	_, err := rand.Read(k)
	return keyTag + ":" + base64Text.EncodeToString(k), err
}

// ClusterKey makes a file for [Options.Credential], with the key that the
// dispatchers of an external cluster share, unless it exists. It returns the lines
// of NATS configuration that make a server trust that key. They hold no secret.
func ClusterKey(path string) (settings string, err error) {
	line, err := readOrCreate(path, newKey)
	if err != nil {
		return "", err
	}
	k, err := parseKey(line)
	if err != nil {
		return "", events.Errorf(events.CodeInvalid, "%s exists, and does not hold a dispatchers' key", path)
	}
	return fmt.Sprintf("MUSTER_ISSUER: %q\nMUSTER_DISPATCHER: %q\nMUSTER_SYSTEM: %q\n",
		k.issuer().public, k.user(dispatcherAccount).public, k.user(systemAccount).public), nil
}

// givenKey is [givenLine] for a key. It is nil when none is given.
func givenKey(given string) (key, error) {
	line, err := givenLine(given)
	if err != nil || line == "" {
		return nil, err
	}
	return parseKey(line)
}

func parseKey(line string) (key, error) {
	if strings.HasPrefix(line, credentialTag+":") {
		return nil, events.Errorf(events.CodeInvalid,
			"this needs the dispatchers' key, not a client's credential: give the file from muster credentials cluster-key, or use --data on the dispatcher's machine")
	}
	text, ok := strings.CutPrefix(line, keyTag+":")
	k, err := base64Text.DecodeString(text)
	if !ok || err != nil || len(k) != keyBytes {
		return nil, events.Errorf(events.CodeInvalid,
			"the credential given is not a whole dispatchers' key, as muster credentials cluster-key writes one")
	}
	return k, nil
}

// folderKey returns the data folder's key, and makes it at first use.
func folderKey(data string) (key, error) {
	path := filepath.Join(data, keyFile)
	line, err := readOrCreate(path, newKey)
	if err != nil {
		return nil, err
	}
	k, err := parseKey(line)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: restore it, or remove it and issue all credentials again", path)
	}
	return k, nil
}

// signature is the NATS password that goes with p.
func (k key) signature(p principal) string {
	signature := sign(k, "credential "+p.signed())
	if p.narrow != "" {
		signature = sign([]byte(signature), p.narrow)
	}
	return signature
}

func (k key) verifies(p principal, signature string) bool {
	return hmac.Equal([]byte(signature), []byte(k.signature(p)))
}

type nkey struct {
	nkeys.KeyPair
	public string
}

// issuer signs the answers to a cluster's authorization callouts.
func (k key) issuer() nkey { return k.derive(nkeys.PrefixByteAccount, "issuer") }

// user is how a dispatcher logs in to an account of a cluster.
func (k key) user(account string) nkey { return k.derive(nkeys.PrefixByteUser, "user "+account) }

func (k key) derive(prefix nkeys.PrefixByte, purpose string) nkey {
	// Neither call can fail for a known prefix and a seed of 32 bytes.
	pair, _ := nkeys.FromRawSeed(prefix, digest(k, purpose))
	public, _ := pair.PublicKey()
	return nkey{pair, public}
}
