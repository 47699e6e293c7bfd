use std::{
    fs, io,
    os::unix::{
        fs::{FileTypeExt, MetadataExt},
        net::SocketAddr,
    },
    path::{Path, PathBuf},
};

use mio::net::{UnixListener, UnixStream};
use zmtp_core::socket::IpcName;

use crate::platform;

pub(crate) struct Listener {
    // Declared first, so that the file goes while the socket still keeps others from replacing it.
    _file: Option<SocketFile>,
    pub(super) socket: UnixListener,
}

pub(super) fn connect(name: &IpcName) -> io::Result<UnixStream> {
    UnixStream::connect_addr(&address(name)?)
}

pub(super) fn bind(name: &IpcName) -> io::Result<(Listener, IpcName)> {
    let (socket, file) = match name {
        IpcName::Any => {
            let path = std::env::temp_dir().join(format!("zmtp-{:016x}.sock", getrandom::u64()?));
            return bind(&IpcName::Path(path.to_string_lossy().into()));
        }
        IpcName::Abstract(_) => (UnixListener::bind_addr(&address(name)?)?, None),
        IpcName::Path(path) => {
            let path = Path::new(&**path);
            (bind_path(path)?, Some(SocketFile::claim(path)?))
        }
    };
    Ok((Listener { _file: file, socket }, name.clone()))
}

fn address(name: &IpcName) -> io::Result<SocketAddr> {
    match name {
        IpcName::Path(path) => SocketAddr::from_pathname(&**path),
        IpcName::Abstract(name) => platform::abstract_address(name),
        IpcName::Any => Err(io::ErrorKind::InvalidInput.into()),
    }
}

/// Replaces what is at `path` only if it is a socket on which nobody listens.
fn bind_path(path: &Path) -> io::Result<UnixListener> {
    let _turn = lock_folder_of(path);
    let in_use = match UnixListener::bind(path) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => error,
        result => return result,
    };
    if !fs::symlink_metadata(path)?.file_type().is_socket() {
        return Err(io::Error::new(
            io::ErrorKind::AlreadyExists,
            "a file that is not a socket is in the way",
        ));
    }

    match UnixStream::connect(path) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
            fs::remove_file(path)?;
            UnixListener::bind(path)
        }
        _ => Err(in_use),
    }
}

/// Keeps one process from removing the socket that another has just bound, and not yet listens on.
/// Any program may hold such a lock, so it is not waited for long.
fn lock_folder_of(path: &Path) -> Option<fs::File> {
    let folder = fs::File::open(std::path::absolute(path).ok()?.parent()?).ok()?;
    for _ in 0..200 {
        match folder.try_lock() {
            Err(fs::TryLockError::WouldBlock) => {
                std::thread::sleep(std::time::Duration::from_millis(1))
            }
            locked => return locked.ok().map(|()| folder),
        }
    }
    None
}

/// Removes our socket file when dropped, unless something else has taken its place.
struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl SocketFile {
    fn claim(path: &Path) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, identity: identity(path)? })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if identity(&self.path).is_ok_and(|found| found == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}
