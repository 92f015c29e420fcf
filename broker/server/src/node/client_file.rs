//! The file that lets the `klamm` command in. Whoever may read the data folder as this user holds the records anyway.

use std::io::{self, IoSlice};
use std::path::Path;
use std::sync::Arc;

use klamm_host::disk::{Disk, Open};
use klamm_metadata::{Endpoint, Image};
use klamm_settings::{Address, ClientSettings, OWN_CLIENT_FILE};
use tracing::warn;

use super::Node;

/// `image` holds this process's registration, and so its pass.
pub(super) async fn leave(node: &Node, image: &Image) {
    let listeners = &node.settings.listeners;
    let Some(own) = image.broker(node.settings.node_id) else { return };
    let Some(Endpoint { host, port, .. }) = own.endpoint(&listeners.inter_broker).cloned() else { return };
    let tls = listeners.tls.get(&listeners.inter_broker).filter(|_| listeners.inter_broker_uses_tls());
    let content = ClientSettings::own_file(&Address { host, port }, tls, own.registration.incarnation);
    let (disk, path) = (Arc::clone(&node.host.disk), node.settings.log_dir.join(OWN_CLIENT_FILE));
    if let Err(error) = node.host.pool.run(move || write_private(&*disk, &path, &content?)).await {
        warn!(%error, "cannot write {OWN_CLIENT_FILE}, so the klamm command will need flags here");
    }
}

/// Only a new file is sure to be private: a restore or a recursive `chmod` may have opened the old one to others.
fn write_private(disk: &dyn Disk, path: &Path, content: &[u8]) -> io::Result<()> {
    match disk.remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => disk.open(path, Open::Private)?.write_all_at(&mut [IoSlice::new(content)], 0),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use klamm_host::disk::OsDisk;

    use super::*;

    #[test]
    fn a_new_pass_never_goes_into_a_file_that_others_may_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(OWN_CLIENT_FILE);
        write_private(&OsDisk, &path, b"an older pass").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        write_private(&OsDisk, &path, b"a pass").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"a pass");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    }
}
