//! Kinds as people type them.

use tenure_model::live::ApiKind;

use crate::discovery::Discovery;
use crate::{Cause, Cluster, ClusterError, Result};

/// How many typing mistakes a suggestion may be away.
const MAX_TYPOS: usize = 2;

impl Cluster {
    /// As [`Cluster::resolve_kind`], among the kinds that a cluster once served.
    pub fn resolve_kind_among(kinds: &[ApiKind], typed: &str) -> Result<ApiKind> {
        let mut discovery = Discovery::default();
        discovery.kinds = kinds.to_vec();
        discovery.api_versions =
            kinds.iter().map(|k| format!("{}/{}", k.api_version(), k.kind)).collect();
        kind(&discovery, typed).cloned()
    }
}

/// Where several kinds fit, the server's order decides, and a full name beats a short one.
pub(crate) fn kind<'a>(discovery: &'a Discovery, typed: &str) -> Result<&'a ApiKind> {
    let lower = typed.to_lowercase();
    let (name, qualifier) = lower.split_once('.').unwrap_or((&lower, ""));
    let in_version = |kind: &ApiKind| {
        let (version, group) = qualifier.split_once('.').unwrap_or((qualifier, ""));
        group == kind.group && discovery.in_version(kind, version).is_some()
    };
    let rank = |kind: &ApiKind| {
        let full = [&kind.plural, &kind.singular, &kind.kind].map(|n| n.eq_ignore_ascii_case(name));
        let is_full = full.contains(&true);
        let is_exact = qualifier.is_empty() || kind.group == qualifier || in_version(kind);
        let fits = (is_full || kind.short_names.iter().any(|short| short == name))
            && (is_exact || kind.group.starts_with(qualifier));
        fits.then_some((!is_exact, !is_full))
    };
    let ranked = discovery.kinds.iter().filter_map(|kind| Some((rank(kind)?, kind)));
    let best = ranked.min_by_key(|(rank, _)| *rank).map(|(_, kind)| kind);
    best.ok_or_else(|| unknown(discovery, typed, name))
}

fn unknown(discovery: &Discovery, typed: &str, name: &str) -> ClusterError {
    let message = format!("the cluster has no objects of a kind called {typed:?}");
    let error = ClusterError::new(Cause::UnknownKind, message);
    let typos = |kind: &ApiKind| {
        let names = [&kind.plural, &kind.singular].into_iter().chain(&kind.short_names);
        names.map(|known| strsim::osa_distance(known, name)).min().unwrap_or(usize::MAX)
    };
    let allowed = MAX_TYPOS.min(name.len() / 3);
    let nearest = discovery.kinds.iter().min_by_key(|kind| typos(kind));
    match (nearest.filter(|kind| typos(kind) <= allowed), discovery.dead_groups().as_slice()) {
        (Some(kind), _) => error.with_help(format!("did you mean {}?", kind.resource())),
        (None, []) => error,
        (None, dead) => {
            error.with_help(format!("it may be in an API that is down: {}", dead.join(", ")))
        }
    }
}
