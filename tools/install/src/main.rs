//! `tenure-install PREFIX SPEC...` makes PREFIX hold exactly those conda-forge packages and their dependencies.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

const CHANNEL: &str = "conda-forge";
const USAGE: &str = "usage: tenure-install PREFIX SPEC...";

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let prefix: PathBuf = std::path::absolute(arguments.next().context(USAGE)?)?;
    let specs = arguments
        .map(|spec| {
            MatchSpec::from_str(&spec, ParseStrictness::Lenient)
                .with_context(|| format!("bad spec {spec}"))
        })
        .collect::<Result<Vec<_>>>()?;
    ensure!(!specs.is_empty(), USAGE);

    // Inside the prefix, so that files are hard-linked and deleting the prefix frees everything.
    let cache = prefix.join("downloads");
    let channel =
        Channel::from_str(CHANNEL, &ChannelConfig::default_with_root_dir(prefix.clone()))?;
    let platform = Subdir::current().context("conda has no packages for this platform")?;
    let available = Gateway::builder()
        .with_cache_dir(cache.join("index"))
        .finish()
        .query([channel], [platform, Subdir::NoArch], specs.clone())
        .recursive(true)
        .await
        .with_context(|| format!("cannot read the index of {CHANNEL}"))?;

    let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)?;
    let task = SolverTask {
        specs,
        virtual_packages: machine.into_iter().map(Into::into).collect(),
        ..SolverTask::from_iter(&available)
    };
    let solution = resolvo::Solver.solve(task).context("cannot find the packages")?;

    Installer::new()
        .with_package_cache(PackageCache::new(cache.join("packages")))
        .install(&prefix, solution.records)
        .await
        .with_context(|| format!("cannot install into {}", prefix.display()))?;
    Ok(())
}
