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

// NewKey returns a key for the dispatchers of an external cluster, as one line
// for [Options.Credential].
func NewKey() string {
	k := make([]byte, keyBytes)
	_, _ = rand.Read(k) // It never fails.
	return keyTag + ":" + base64Text.EncodeToString(k)
}

// ServerSettings returns the lines of NATS configuration that make a cluster
// trust the holders of a key, given as a line or a file. They hold no secret.
func ServerSettings(keyLine string) (string, error) {
	line, err := givenLine(keyLine)
	if err != nil {
		return "", err
	}
	k, err := parseKey(line)
	if err != nil {
		return "", err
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
	line, err := readOrCreate(path, func() (string, error) { return NewKey(), nil })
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
