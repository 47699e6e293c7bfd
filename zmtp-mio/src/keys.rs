//! CURVE keys, and the certificate files in which CZMQ and pyzmq keep them.
//!
//! ```
//! use zmtp_mio::{Admit, Security, keys};
//!
//! let (server, client) = (keys::generate()?, keys::generate()?);
//! let as_client = Security::curve_client(client.clone(), server.public_key());
//! let as_server = Security::curve_server(server, Admit::keys([client.public_key()]));
//! # Ok::<(), std::io::Error>(())
//! ```

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use zeroize::Zeroizing;
pub use zmtp_core::mechanism::{Certificate, KeyError, PublicKey, SecretKey};

const MAX_FILE: usize = 64 * 1024;

/// A key file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", .path.display())]
pub struct KeyFileError {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: KeyFileFault,
}

/// What is wrong with a key file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum KeyFileFault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("a certificate has at most {MAX_FILE} bytes")]
    TooLarge,
    #[error("it has only a public key; the secret one is in the .key_secret file")]
    NotSecret,
    #[error("the folder has no .key files")]
    EmptyFolder,
}

/// Makes a key pair from the system's randomness.
pub fn generate() -> io::Result<SecretKey> {
    let mut filled = Ok(());
    let key = SecretKey::from_random(|bytes| filled = getrandom::fill(bytes));
    Ok(filled.map(|()| key)?)
}

/// Reads the public key of a certificate of either kind.
pub fn read_public(path: impl AsRef<Path>) -> Result<PublicKey, KeyFileError> {
    at(path.as_ref(), |path| Ok(read(path)?.public_key()))
}

/// Reads a secret certificate.
pub fn read_secret(path: impl AsRef<Path>) -> Result<SecretKey, KeyFileError> {
    at(path.as_ref(), |path| match read(path)? {
        Certificate::Secret(key) => Ok(key),
        Certificate::Public(_) => Err(KeyFileFault::NotSecret),
    })
}

/// Reads the public key of each `.key` file in a folder.
pub fn read_folder(path: impl AsRef<Path>) -> Result<Vec<PublicKey>, KeyFileError> {
    let files = at(path.as_ref(), |path| {
        let mut files =
            fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        // Hidden files, such as those that macOS leaves beside each copy, are not certificates.
        let is_hidden = |file: &Path| {
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        files.retain(|file| {
            file.extension().is_some_and(|extension| extension == "key") && !is_hidden(file)
        });
        if files.is_empty() { Err(KeyFileFault::EmptyFolder) } else { Ok(files) }
    })?;
    files.iter().map(read_public).collect()
}

/// Writes `NAME.key` and `NAME.key_secret`, and returns their paths. On Unix only its owner can read
/// the second. If either exists, nothing is written.
pub fn write_pair(name: impl AsRef<Path>, key: &SecretKey) -> Result<[PathBuf; 2], KeyFileError> {
    let [public, secret] = [".key", ".key_secret"].map(|ending| {
        let mut path = name.as_ref().as_os_str().to_owned();
        path.push(ending);
        PathBuf::from(path)
    });
    at(&public, |path| write_new(path, &Certificate::Public(key.public_key())))?;
    at(&secret, |path| write_new(path, &Certificate::Secret(key.clone()))).inspect_err(|_| {
        let _ = fs::remove_file(&public);
    })?;
    Ok([public, secret])
}

fn at<T>(
    path: &Path,
    act: impl FnOnce(&Path) -> Result<T, KeyFileFault>,
) -> Result<T, KeyFileError> {
    act(path).map_err(|fault| KeyFileError { path: path.to_owned(), fault })
}

fn read(path: &Path) -> Result<Certificate, KeyFileFault> {
    // Both buffers are ours and never grow, so that no copy of a secret is left unwiped.
    let mut scratch = Zeroizing::new([0; 4096]);
    let mut text = Zeroizing::new(Vec::with_capacity(MAX_FILE + 1));
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .build_with_buffer(File::open(path)?, &mut scratch[..])?
        .take(MAX_FILE as u64 + 1)
        .read_to_end(&mut text)?;
    if text.len() > MAX_FILE {
        return Err(KeyFileFault::TooLarge);
    }
    Ok(String::from_utf8_lossy(&text).parse()?)
}

fn write_new(path: &Path, certificate: &Certificate) -> Result<(), KeyFileFault> {
    let mut options = File::options();
    #[cfg(unix)]
    if let Certificate::Secret(_) = certificate {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(certificate.to_text().as_bytes())?;
    Ok(file.sync_all()?)
}
