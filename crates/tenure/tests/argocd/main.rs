//! The rules about Applications and Argo CD itself: from Git alone, and against a real Argo CD.

mod automation;
mod identity;
mod live;
mod pieces;
mod projects;
mod syncing;
