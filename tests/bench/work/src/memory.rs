//! The private memory of a library's own processes, as opposed to the workloads'.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// How the helpers that are not this very program call themselves.
const HELPERS: [&str; 3] = ["rightsize", "pasta", "passt"];

pub(crate) struct Baseline {
    processes: HashSet<PathBuf>,
    own_kb: u64,
}

impl Baseline {
    pub(crate) fn take() -> io::Result<Self> {
        Ok(Self { processes: processes()?, own_kb: private_kb(Path::new("/proc/self")) })
    }

    /// What this process has gained, and all that its new helpers hold.
    pub(crate) fn growth_mb(&self) -> io::Result<f64> {
        let program = env::current_exe()?;
        let is_helper = |process: &&PathBuf| {
            let arguments = fs::read_to_string(process.join("cmdline")).unwrap_or_default();
            let name = arguments.split('\0').next().and_then(|path| path.rsplit('/').next());
            fs::read_link(process.join("exe")).is_ok_and(|exe| exe == program)
                || name.is_some_and(|name| HELPERS.iter().any(|helper| name.starts_with(helper)))
        };
        let now = processes()?;
        let helpers = now.difference(&self.processes).filter(is_helper);
        let kb = helpers.map(|process| private_kb(process)).sum::<u64>()
            + private_kb(Path::new("/proc/self")).saturating_sub(self.own_kb);
        Ok(kb as f64 * 1024.0 / 1e6)
    }
}

fn processes() -> io::Result<HashSet<PathBuf>> {
    fs::read_dir("/proc")?.map(|entry| Ok(entry?.path())).collect()
}

fn private_kb(process: &Path) -> u64 {
    let summary = fs::read_to_string(process.join("smaps_rollup")).unwrap_or_default();
    let private = summary.lines().filter(|line| line.starts_with("Private_"));
    private.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum()
}
