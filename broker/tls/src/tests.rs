use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use klamm_host::disk::MemoryDisk;
use klamm_host::{DiskPool, Host};
use klamm_protocol::Timestamp;
use klamm_settings::{ClientAuth, Pem, TlsSettings};
use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyPair};

use crate::certificate::Facts;
use crate::material::Documents;
use crate::{Identity, Issued, Tls, TlsError, Validity};

const ALWAYS: Validity = Validity { from: Timestamp(0), until: Timestamp(4_000_000_000_000) };
const PAST: Validity = Validity { from: Timestamp(0), until: Timestamp(1000) };

fn authority() -> Issued {
    Issued::authority("ca", ALWAYS).unwrap()
}

fn store(authority: &Issued, name: &str, validity: Validity) -> String {
    let Issued { certificate, key } = authority.sign(name, &["localhost".to_owned()], validity).unwrap();
    certificate + key.reveal()
}

/// A machine with a key store and a trust store.
struct Machine {
    host: Host,
    settings: TlsSettings,
}

impl Machine {
    fn new(store: impl AsRef<[u8]>, trusted: &Issued) -> Machine {
        let host = Host { disk: Arc::new(MemoryDisk::new()), pool: DiskPool::inline(), ..Host::real() };
        host.disk.create_folder(Path::new("/tls")).unwrap();
        let settings = TlsSettings {
            chain: Pem::File("/tls/store".into()),
            key: Pem::File("/tls/store".into()),
            trust: Some(Pem::File("/tls/trust".into())),
            client_auth: ClientAuth::Required,
            calls_nodes: true,
            checks_host_names: true,
            principal_rules: String::new(),
            allows_tls_1_2: true,
            allows_tls_1_3: true,
            cipher_suites: Vec::new(),
        };
        let machine = Machine { host, settings };
        machine.write("/tls/store", store);
        machine.write("/tls/trust", &trusted.certificate);
        machine
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.host.disk.replace(Path::new(path), content.as_ref()).unwrap();
    }

    async fn load(&self) -> Result<Tls, TlsError> {
        Tls::load("SSL", &self.settings, vec!["CN=admin".to_owned()], &self.host).await
    }

    fn reload(&self, tls: &Tls) {
        tls.consider(Documents::read(&*self.host.disk, &self.settings));
    }
}

/// What the caller and the callee make of a handshake.
async fn meet(caller: &Tls, name: &str, callee: &Tls) -> (io::Result<()>, io::Result<Option<Identity>>) {
    let network = Host::real().network;
    let listener = network.listen("127.0.0.1", 0).await.unwrap();
    let calling = network.connect("127.0.0.1", listener.local_address().unwrap().port()).await.unwrap();
    let (called, _) = listener.accept().await.unwrap();
    let (caller, callee) = tokio::join!(caller.connect(name, calling), callee.accept(called));
    (caller.map(drop), callee.map(|(_, identity)| identity))
}

#[tokio::test]
async fn a_file_loads_however_it_was_saved() {
    let ca = authority();
    let clean = store(&ca, "node", ALWAYS);
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', " "),
        clean.replace('\n', "\\n"),
        clean.replace('\n', "\n    "),
        format!("\u{feff}{}", clean.trim_end()),
        format!("Bag Attributes\n    friendlyName: node\n{clean}"),
    ] {
        assert_eq!(Machine::new(&text, &ca).load().await.unwrap().validity(), ALWAYS, "{text}");
    }
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_fault_and_replaces_nothing() {
    let ca = authority();
    let (good, other) = (store(&ca, "node", ALWAYS), ca.sign("node", &[], ALWAYS).unwrap());
    let machine = Machine::new(&good, &ca);
    let tls = machine.load().await.unwrap();
    let key_line = good.lines().rev().nth(2).unwrap();
    for (content, words) in [
        (Vec::new(), "is empty"),
        (good[..good.len() - 40].into(), "is cut short"),
        (good.replace(key_line, "!").into(), "not valid base64"),
        (other.certificate.clone().into(), "holds no private key"),
        (other.key.reveal().into(), "holds no certificate"),
        (format!("{}{good}", other.certificate).into(), "belongs to the private key"),
        (good.replace("PRIVATE KEY", "ENCRYPTED PRIVATE KEY").into(), "openssl pkey"),
        (vec![0xfe, 0xed, 0xfe, 0xed, 0], "keytool -importkeystore"),
        (vec![0x30, 0x82, 0x0a, 0x00], "openssl pkcs12"),
    ] {
        machine.write("/tls/store", content);
        let message = machine.load().await.err().expect(words).to_string();
        assert!(message.starts_with("\"/tls/store\" ") && message.contains(words), "{message}");
        assert!(!message.contains(key_line));
        machine.reload(&tls);
        assert!(tls.reload_is_failing() && meet(&tls, "localhost", &tls).await.1.is_ok(), "{words}");
    }
    machine.write("/tls/store", good);
    machine.reload(&tls);
    assert!(!tls.reload_is_failing());
}

#[tokio::test]
async fn a_working_certificate_is_replaced_only_by_one_that_works() {
    let ca = authority();
    let machine = Machine::new(store(&ca, "node", PAST), &ca);
    let tls = machine.load().await.unwrap();
    let later = Validity { until: ALWAYS.until + Duration::from_secs(1), ..ALWAYS };
    for (content, served) in [
        (store(&ca, "node", ALWAYS), ALWAYS),
        (store(&ca, "node", PAST), ALWAYS),
        (store(&authority(), "node", later), ALWAYS),
        (store(&ca, "node", later), later),
    ] {
        machine.write("/tls/store", content);
        machine.reload(&tls);
        assert_eq!(tls.validity(), served);
    }
}

#[tokio::test]
async fn only_a_nodes_certificate_passes_for_a_node() {
    let ca = authority();
    let node = Machine::new(store(&ca, "node", ALWAYS), &ca).load().await.unwrap();
    for (store, passes) in [
        (store(&ca, "node", ALWAYS), true),
        (store(&ca, "admin", ALWAYS), true),
        (store(&ca, "client", ALWAYS), false),
        (store(&ca, "node", PAST), false),
        (store(&authority(), "node", ALWAYS), false),
    ] {
        let other = Machine::new(store, &ca).load().await.unwrap();
        let (_, identity) = meet(&other, "localhost", &node).await;
        assert_eq!(identity.and_then(|identity| node.expect_node(identity)).is_ok(), passes);
    }
}

#[tokio::test]
async fn a_callee_proves_its_host_name_or_else_that_it_is_a_node() {
    let ca = authority();
    for (checks_host_names, called, callee, passes) in [
        (true, "localhost", "client", true),
        (true, "elsewhere", "node", false),
        (false, "elsewhere", "node", true),
        (false, "localhost", "client", false),
    ] {
        let mut machine = Machine::new(store(&ca, "node", ALWAYS), &ca);
        machine.settings.checks_host_names = checks_host_names;
        let other = Machine::new(store(&ca, callee, ALWAYS), &ca).load().await.unwrap();
        let (outcome, _) = meet(&machine.load().await.unwrap(), called, &other).await;
        assert_eq!(outcome.is_ok(), passes, "{called} {callee}");
    }
}

#[tokio::test]
async fn versions_and_suites_can_be_narrowed() {
    let ca = authority();
    let machine = || Machine::new(store(&ca, "node", ALWAYS), &ca);
    let [mut old, mut new, mut odd] = [machine(), machine(), machine()];
    old.settings.allows_tls_1_3 = false;
    new.settings.cipher_suites = vec!["TLS_AES_256_GCM_SHA384".to_owned()];
    odd.settings.cipher_suites = vec!["TLS_RSA_WITH_RC4_128_MD5".to_owned()];
    let (old, new) = (old.load().await.unwrap(), new.load().await.unwrap());
    assert!(meet(&old, "localhost", &old).await.1.is_ok() && meet(&new, "localhost", &new).await.1.is_ok());
    assert!(meet(&old, "localhost", &new).await.1.is_err());
    assert!(odd.load().await.err().unwrap().to_string().contains("TLS_AES_128_GCM_SHA256"));
}

#[test]
fn a_subject_reads_as_in_java() {
    let mut name = DistinguishedName::new();
    name.push(DnType::CountryName, DnValue::PrintableString("DE".try_into().unwrap()));
    name.push(DnType::OrganizationName, " Müller, Inc. ");
    name.push(DnType::CommonName, "a=b+c");
    name.push(
        DnType::CustomDnType(vec![1, 2, 840, 113549, 1, 9, 1]),
        DnValue::Ia5String("a@b".try_into().unwrap()),
    );
    let mut params = CertificateParams::default();
    params.distinguished_name = name;
    let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
    let subject = Facts::of(certificate.der()).unwrap().subject;
    assert_eq!(subject, r"1.2.840.113549.1.9.1=#1603614062,CN=a\=b\+c,O=\ Müller\, Inc.\ ,C=DE");
}
