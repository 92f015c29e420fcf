package main

import (
	"context"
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

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A transport is how a cluster's clients and nodes reach each other.
type transport struct {
	protocol, properties string
	// Both are nil for plaintext. The admin is a super user, and the client has only what ACLs allow it.
	admin, client *tls.Config
}

var plaintext = transport{protocol: "PLAINTEXT"}

// mutualTLS writes one certificate into the folder, which every node shows, and turns ACLs on.
func mutualTLS(folder string) (transport, error) {
	authority, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "authority"},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return transport{}, err
	}
	own, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "node"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature}, &authority)
	if err != nil {
		return transport{}, err
	}
	client, err := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "client"}, KeyUsage: x509.KeyUsageDigitalSignature}, &authority)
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
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:CN=node
`, keys, trust)
	showing := func(shown tls.Certificate) *tls.Config {
		return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{shown}}
	}
	return transport{"SSL", properties, showing(own), showing(client)}, err
}

// allowClient lets the client use the benchmark's topics, and waits until every node knows it.
func (c *cluster) allowClient(ctx context.Context) error {
	create := kmsg.NewPtrCreateACLsRequest()
	create.Creations = []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topicPrefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
		Principal: "User:CN=client", Host: "*", Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}
	err := untilDecided(ctx, "an ACL is created", nil, func() (int16, error) {
		response, err := create.RequestWith(ctx, c.nodes[0].admin)
		if err != nil {
			return 0, err
		}
		return response.Results[0].ErrorCode, nil
	})
	if err != nil {
		return err
	}
	list := kmsg.NewPtrDescribeACLsRequest()
	list.ResourceType, list.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	list.Operation, list.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	return waitUntil(ctx, "every node has the ACL", func() error {
		for _, n := range c.nodes {
			if listed, err := list.RequestWith(ctx, n.admin.SeedBrokers()[0]); err != nil {
				return err
			} else if len(listed.Resources) == 0 {
				return fmt.Errorf("node %d lists none", n.id)
			}
		}
		return nil
	})
}

// dial opens a bare connection as the client.
func (over transport) dial(n *node) (net.Conn, error) {
	if over.client == nil {
		return net.Dial("tcp", n.client.String())
	}
	return tls.Dial("tcp", n.client.String(), over.client)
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
