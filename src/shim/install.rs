//! Copies the shim to the volume from which the tasks' containers run it.
//!
//! The `postStart` hook of the supervisor's container does it, since an init container would cost about two seconds
//! more. So does the keeper, since a kubelet that restarts at the wrong moment skips the hook.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::protocol::{HELD_VARIABLE, hold_file};

/// Copies this program to `path`, unless it is there, and lays the hold files beside it.
///
/// It renames a file that is named for `installer`, since shims may be executing the old copy, and the keeper and the
/// hook may both be at work.
pub fn install(path: &Path, installer: &str) -> io::Result<()> {
    for task in std::env::var(HELD_VARIABLE).iter().flat_map(|tasks| tasks.split(',')) {
        // This fails for one that is held already, or has been released.
        let _ = symlink(hold_file(task), path.with_file_name(hold_file(task)));
    }
    let length = fs::metadata("/proc/self/exe")?.len();
    if fs::metadata(path).is_ok_and(|copy| copy.len() == length) {
        return Ok(());
    }
    let staged = path.with_extension(installer);
    let copied = fs::copy("/proc/self/exe", &staged)
        .and_then(|_| fs::set_permissions(&staged, fs::Permissions::from_mode(0o755)))
        .and_then(|()| fs::rename(&staged, path));
    // On a full volume the old copy still serves, and a failed hook would take the supervisor down.
    copied.or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
}
