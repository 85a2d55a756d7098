//! A throwaway certificate authority for servers on loopback.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

use super::folder::Folder;

/// A CA whose key stays in memory.
pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(super) fn new() -> Result<Self> {
        Self::with_keys(&rcgen::PKCS_ECDSA_P256_SHA256)
    }

    /// The API server opens a connection for each kind, and some builds of etcd take seconds
    /// over that many ECDSA handshakes.
    pub(super) fn for_etcd() -> Result<Self> {
        Self::with_keys(&rcgen::PKCS_ED25519)
    }

    fn with_keys(algorithm: &'static rcgen::SignatureAlgorithm) -> Result<Self> {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "Tidegate sandbox CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(CertifiedIssuer::self_signed(
            params,
            KeyPair::generate_for(algorithm)?,
        )?))
    }

    pub(super) fn pem(&self) -> String {
        self.0.pem()
    }

    /// Writes `STEM.crt` and `STEM.key` for a server on loopback.
    pub(super) fn issue(&self, folder: &Folder, stem: &str) -> Result<()> {
        self.issue_for(folder, stem, vec![ExtendedKeyUsagePurpose::ServerAuth])
    }

    /// As [`Self::issue`], for a pair that a client may show too.
    pub(super) fn issue_mutual(&self, folder: &Folder, stem: &str) -> Result<()> {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
        self.issue_for(folder, stem, vec![ServerAuth, ClientAuth])
    }

    fn issue_for(
        &self,
        folder: &Folder,
        stem: &str,
        usages: Vec<ExtendedKeyUsagePurpose>,
    ) -> Result<()> {
        let mut params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        params
            .distinguished_name
            .push(DnType::CommonName, "localhost");
        params.extended_key_usages = usages;
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(self.0.key().algorithm())?;
        let certificate = params.signed_by(&key, &self.0)?;
        folder.write(&format!("{stem}.crt"), certificate.pem())?;
        folder.write(&format!("{stem}.key"), key.serialize_pem())
    }
}
