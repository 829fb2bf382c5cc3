//! A private authority, with a server's certificate for `model.test` and a client's.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// `ca.pem`, `server.pem`, `server.key`, `client.pem` and `client.key`.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn create() -> Self {
        Self::create_for("model.test")
    }

    pub fn create_for(host: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: String, pem: String| std::fs::write(folder.path().join(name), pem).unwrap();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        write("ca.pem".into(), authority.pem());
        for role in ["server", "client"] {
            let (params, key) = (CertificateParams::new([host.into()]).unwrap(), KeyPair::generate().unwrap());
            write(format!("{role}.pem"), params.signed_by(&key, &authority).unwrap().pem());
            write(format!("{role}.key"), key.serialize_pem());
        }
        Self(folder)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
