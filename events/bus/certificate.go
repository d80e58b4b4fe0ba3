package bus

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/events"
)

const (
	// authorityName marks a generated authority. It signs for one dispatcher
	// alone, so whatever chains to it is that dispatcher, by any name.
	authorityName  = "Muster authority"
	authorityYears = 30
	// certificateDays is the most that Apple's systems accept. Each start makes a new certificate.
	certificateDays = 820
	// backdate allows for a client whose clock is behind.
	backdate = 48 * time.Hour
)

// TLSConfig returns what a server on address should serve with: the user's
// files, or else a certificate from the folder's authority for that address, the
// advertised one and this machine's.
func (b *Bus) TLSConfig(address string) (*tls.Config, error) {
	var pair tls.Certificate
	var err error
	if b.opts.TLS == (events.TLSConfig{}) {
		pair, err = generateCertificate(b.opts.Data, b.names(address))
	} else {
		pair, err = loadCertificate(b.opts.TLS)
	}
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// Authority returns, as PEM, what a client must trust to accept [Bus.TLSConfig].
// It is nil if that is what the system trusts.
func (b *Bus) Authority() []byte { return authorityPEM(b.authority) }

// loadAuthority returns [Bus.Authority] as DER.
func (b *Bus) loadAuthority() ([]byte, error) {
	files := b.opts.TLS
	if files == (events.TLSConfig{}) {
		authority, err := folderAuthority(b.opts.Data)
		if err != nil {
			return nil, err
		}
		return authority.Leaf.Raw, nil
	}
	pair, err := loadCertificate(files)
	if err != nil {
		return nil, err
	}
	var chain []*x509.Certificate
	for _, der := range pair.Certificate {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, events.Errorf(events.CodeInvalid, "tls: reading %s: %v", files.Cert, err)
		}
		chain = append(chain, certificate)
	}
	var authority []byte
	if files.CA != "" {
		if authority, err = readAuthority(files.CA); err != nil {
			return nil, err
		}
	} else if len(chain) == 1 && chain[0].CheckSignature(chain[0].SignatureAlgorithm, chain[0].RawTBSCertificate, chain[0].Signature) == nil {
		authority = chain[0].Raw // It is self-signed.
	}
	if err := verifyChain(chain, authority, ""); err != nil {
		return nil, events.Errorf(events.CodeInvalid, "tls: clients would refuse %s (%v): name its authority as tls.ca", files.Cert, err)
	}
	return authority, nil
}

func loadCertificate(files events.TLSConfig) (tls.Certificate, error) {
	if files.Cert == "" || files.Key == "" {
		return tls.Certificate{}, events.Errorf(events.CodeInvalid, "tls: give both cert and key, or leave tls out to have them generated")
	}
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return pair, events.Errorf(events.CodeInvalid, "tls: loading %s and %s: %v", files.Cert, files.Key, err)
	}
	return pair, nil
}

// names lists what clients may call a server on address.
func (b *Bus) names(address string) []string {
	names := []string{"localhost", "127.0.0.1", "::1"}
	if name, err := os.Hostname(); err == nil {
		names = append(names, name)
	}
	advertised, _ := parseServers(b.opts.Advertise) // Open has checked it.
	for _, u := range advertised {
		names = append(names, u.Hostname())
	}
	if host, _, _ := net.SplitHostPort(address); !everyAddress(host) {
		return append(names, host)
	}
	own, _ := net.InterfaceAddrs() // Without them, the names above still serve.
	for _, a := range own {
		if network, ok := a.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	return names
}

// folderAuthority returns the data folder's authority, and makes it at first use.
func folderAuthority(data string) (tls.Certificate, error) {
	path := filepath.Join(data, authorityFile)
	text, err := readOrCreate(path, func() (string, error) {
		authority, err := certify(&x509.Certificate{
			Subject: pkix.Name{CommonName: authorityName}, NotAfter: time.Now().AddDate(authorityYears, 0, 0),
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		}, nil)
		if err != nil {
			return "", err
		}
		private, err := x509.MarshalPKCS8PrivateKey(authority.PrivateKey)
		return string(authorityPEM(authority.Certificate[0])) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), err
	})
	if err != nil {
		return tls.Certificate{}, err
	}
	authority, err := tls.X509KeyPair([]byte(text), []byte(text))
	if err != nil {
		return authority, fmt.Errorf("%s is damaged (%w): restore it, or remove it and issue all credentials again", path, err)
	}
	return authority, nil
}

func generateCertificate(data string, names []string) (tls.Certificate, error) {
	authority, err := folderAuthority(data)
	if err != nil {
		return authority, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Muster dispatcher"}, NotAfter: time.Now().AddDate(0, 0, certificateDays),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return certify(template, &authority)
}

// certify makes a key and its certificate, which a nil authority has sign itself.
func certify(template *x509.Certificate, authority *tls.Certificate) (tls.Certificate, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore = time.Now().Add(-backdate)
	parent, signer := template, crypto.PrivateKey(private)
	if authority != nil {
		parent, signer = authority.Leaf, authority.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, private.Public(), signer)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("making a certificate: %w", err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, nil
}
