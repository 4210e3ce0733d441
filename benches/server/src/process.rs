//! Builds, starts and watches the servers.

use anyhow::{Context, Result, ensure};
use procfs::process::Process;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Builds the named servers with a Cargo profile.
pub fn build(names: &[&str], profile: &str) -> Result<()> {
    let status = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--profile", profile, "--target-dir"])
        .arg(target_directory()?)
        .args(names.iter().map(|name| format!("--bin=server-{name}")))
        .status()?;
    ensure!(status.success(), "cannot build the servers");
    Ok(())
}

fn target_directory() -> Result<PathBuf> {
    std::env::current_exe()?
        .ancestors()
        .nth(2)
        .map(Path::to_path_buf)
        .context("no target directory")
}

/// A server on a free loopback port, which ends when this is dropped.
pub struct Server(Child);

impl Server {
    pub fn start(name: &str, profile: &str) -> Result<(Self, SocketAddr)> {
        let path = target_directory()?.join(profile).join(format!("server-{name}"));
        let mut command = Command::new(&path);
        command.arg("127.0.0.1:0").stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server =
            Self(command.spawn().with_context(|| format!("cannot start {}", path.display()))?);
        let mut line = String::new();
        BufReader::new(server.0.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let address = line.trim().strip_prefix("listening on ").context("the server failed")?;
        Ok((server, address.parse()?))
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let kib = self.process()?.status()?.vmrss.context("the server has ended")?;
        Ok(kib as f64 * 1024.0)
    }

    /// The processor time that it has had, in user and kernel mode.
    pub fn busy_seconds(&self) -> Result<f64> {
        let threads = self.process()?.tasks()?;
        let nanoseconds: Result<u64> =
            threads.map(|it| Ok(it?.schedstat()?.sum_exec_runtime)).sum();
        Ok(nanoseconds? as f64 / 1e9)
    }

    fn process(&self) -> Result<Process> {
        Ok(Process::new(self.0.id().try_into()?)?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
