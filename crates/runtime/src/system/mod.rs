//! All that differs between Unix and Windows. Each has a file with the same items.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod own;

use std::path::{MAIN_SEPARATOR, Path};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

pub(crate) use self::own::*;

/// A child's standard input, output and error.
pub(crate) type Streams = (ChildStdin, ChildStdout, ChildStderr);

/// A path as workflows and the journal spell it, with `/` between its parts on every system.
pub(crate) fn spelt(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
