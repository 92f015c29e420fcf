package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// A transport is how a cluster's clients and nodes reach each other.
type transport struct {
	protocol, properties string
	// client is nil for plaintext.
	client *tls.Config
}

var plaintext = transport{protocol: "PLAINTEXT"}

// mutualTLS writes one certificate into the folder, which every node and client shows.
func mutualTLS(folder string) (transport, error) {
	authority, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "authority"},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return transport{}, err
	}
	own, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "bench"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature}, &authority)
	if err != nil {
		return transport{}, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	text := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	keys, trust := filepath.Join(folder, "node.pem"), filepath.Join(folder, "authority.pem")
	err = errors.Join(err,
		os.WriteFile(keys, append(text("PRIVATE KEY", key), text("CERTIFICATE", own.Leaf.Raw)...), 0o600),
		os.WriteFile(trust, text("CERTIFICATE", authority.Leaf.Raw), 0o644))
	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	properties := fmt.Sprintf(`ssl.keystore.type=PEM
ssl.keystore.location=%s
ssl.truststore.type=PEM
ssl.truststore.location=%s
ssl.client.auth=required
`, keys, trust)
	return transport{"SSL", properties, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{own}}}, err
}

// issue signs with the new certificate's own key if there is no signer.
func issue(template *x509.Certificate, signer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, &key.PublicKey, signer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
