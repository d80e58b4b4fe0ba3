package bus

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"

	"github.com/muster/muster/events"
)

// An authority is one or more certificates in DER, back to back. An empty one
// stands for those that the system trusts.
func parseAuthority(der []byte) ([]*x509.Certificate, error) { return x509.ParseCertificates(der) }

func authorityPEM(der []byte) []byte {
	var text []byte
	certificates, _ := parseAuthority(der) // Every authority is checked where it is read.
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return text
}

// readAuthority reads a PEM file. An empty path is the system's authority.
func readAuthority(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, events.Errorf(events.CodeInvalid, "reading the certificate authority: %v", err)
	}
	var der []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	if certificates, err := parseAuthority(der); err != nil || len(certificates) == 0 {
		return nil, events.Errorf(events.CodeInvalid, "%s holds no certificate authority in PEM", path)
	}
	return der, nil
}

// verifyChain checks a server's certificates against an authority, and its name
// unless that is empty or the chain ends in a generated authority.
func verifyChain(chain []*x509.Certificate, authority []byte, name string) error {
	opts := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	for _, c := range chain[1:] {
		opts.Intermediates.AddCert(c)
	}
	roots, err := parseAuthority(authority)
	if err != nil {
		return err
	}
	if len(roots) > 0 {
		opts.Roots = x509.NewCertPool()
	}
	for _, c := range roots {
		opts.Roots.AddCert(c)
	}
	paths, err := chain[0].Verify(opts)
	if err != nil {
		return err
	}
	if root := paths[0][len(paths[0])-1]; name == "" || root.Subject.CommonName == authorityName {
		return nil
	}
	return chain[0].VerifyHostname(name)
}

// trust is a client's side of TLS.
type trust struct {
	authority []byte
	// own is for a cluster that asks its clients for certificates.
	own []tls.Certificate
}

// config accepts a server that verifyChain accepts under one of names.
func (t trust) config(names ...string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		Certificates:       t.own,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it.
		VerifyConnection: func(state tls.ConnectionState) error {
			var err error
			for _, name := range names {
				if err = verifyChain(state.PeerCertificates, t.authority, name); err == nil {
					return nil
				}
			}
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		},
	}
}
