package bus

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/muster/muster/events"
)

// CredentialEnv is the environment variable that holds a credential, or names a file with one.
const CredentialEnv = "MUSTER_CREDENTIAL" //nolint:gosec // A name, not a secret.

// What a line starts with.
const (
	credentialTag = "muster1"
	uncheckedTag  = "muster1-unchecked"
	keyTag        = "muster1-key"
)

const maxCredentialFile = 1 << 20

var base64Text = base64.RawURLEncoding

// credential is written tag:principal:signature:authority.
type credential struct {
	principal
	signature string
	// authority is the DER of the certificates that the bus's own must chain to.
	// When it is empty they are the system's.
	authority []byte
	// unchecked says that the bus knows nothing of credentials, and is not sent this one.
	unchecked bool
}

// user is the NATS user name, whose password is the signature.
func (c *credential) user() string { return c.String() }

func (c *credential) line() string {
	tag := credentialTag
	if c.unchecked {
		tag = uncheckedTag
	}
	return strings.Join([]string{tag, c.user(), c.signature, base64Text.EncodeToString(c.authority)}, ":")
}

// parseCredential never quotes line, which is a secret.
func parseCredential(line string) (*credential, error) {
	fields := strings.Split(strings.TrimSpace(line), ":")
	if fields[0] == keyTag {
		return nil, events.Errorf(events.CodeInvalid,
			"the credential given is the dispatchers' key, which is for muster serve alone: use one from muster credentials issue")
	}
	damaged := events.Errorf(events.CodeInvalid, "the credential is cut short or damaged: copy the whole line again")
	if len(fields) != 4 || fields[0] != credentialTag && fields[0] != uncheckedTag {
		return nil, damaged
	}
	p, errPrincipal := parsePrincipal(fields[1])
	authority, errAuthority := base64Text.DecodeString(fields[3])
	_, errCertificates := parseAuthority(authority)
	if errors.Join(errPrincipal, errAuthority, errCertificates) != nil {
		return nil, damaged
	}
	return &credential{principal: p, signature: fields[2], authority: authority, unchecked: fields[0] == uncheckedTag}, nil
}

// narrowed derives a credential for one host or a lesser role. The original
// cannot be worked out from it.
func (c credential) narrowed(to string) *credential {
	c.narrow, c.signature = to, sign([]byte(c.signature), to)
	return &c
}

func sign(secret []byte, text string) string { return base64Text.EncodeToString(digest(secret, text)) }

func digest(secret []byte, text string) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// givenLine resolves a flag's value, or else [CredentialEnv], to a line. It is
// empty when neither is set.
func givenLine(given string) (string, error) {
	if given == "" {
		given = os.Getenv(CredentialEnv)
	}
	given = strings.TrimSpace(given)
	if tag, _, ok := strings.Cut(given, ":"); given == "" || ok && strings.HasPrefix(tag, credentialTag) {
		return given, nil
	}
	line, err := readLine(given)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is left out: it may be most of a badly pasted secret.
		return "", events.Errorf(events.CodeInvalid,
			"the credential is neither a line that starts with %s: nor a readable file (%v)", credentialTag, failure.Err)
	}
	if err == nil && line == "" {
		return "", events.Errorf(events.CodeInvalid, "the credential file %s is empty", given)
	}
	return line, err
}

func readLine(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxCredentialFile))
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
}
