//! Git checkouts, remotes and revisions.
