//! The process that brings a bed up, and takes it down again whatever becomes of margay.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::Engine;

/// Its arguments are the bed's folder and Compose's command. It says `y` if the bed came up, and then waits for the end
/// of its input.
const SCRIPT: &str = r#"trap '' PIPE
if "$@" up --detach </dev/null >&2; then printf y; else printf n; fi
read -r _
"$@" down --timeout 0 --volumes >&2 && rm -rf "$0""#;

pub(super) struct Keeper(Child);

impl Keeper {
    /// `file` is in a folder of its own, which goes with the bed.
    pub fn start(engine: Engine, project: &str, file: &Path, log: File) -> io::Result<Keeper> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", SCRIPT]).args(file.parent()).args(engine.compose);
        keeper.args(["--project-name", project, "--file"]).arg(file);
        // Ctrl-C does not reach another process group.
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).process_group(0).spawn().map(Keeper)
    }

    pub async fn has_come_up(&mut self) -> bool {
        let Some(answer) = &mut self.0.stdout else { return false };
        answer.read_u8().await.is_ok_and(|answer| answer == b'y')
    }

    /// Whether all is gone.
    pub async fn take_down(mut self) -> bool {
        self.0.wait().await.is_ok_and(|status| status.success())
    }
}
