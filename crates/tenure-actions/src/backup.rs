use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tenure_cluster::Cluster;
use tenure_files::write_atomically;

use crate::private;

const SCHEMA: u32 = 1;

/// A directory of copies, secrets included, that only this user can read. tenure never removes it.
pub struct Backup {
    dir: PathBuf,
}

impl Backup {
    pub fn create(subject: &str, cluster: Option<&Cluster>) -> Result<Self> {
        let now = jiff::Timestamp::now();
        let prefix = format!("{}-{}-", now.strftime("%Y%m%dT%H%M%SZ"), private::slug(subject));
        let backup = Self { dir: private::lasting_dir("backups", &prefix)? };
        let about = json!({
            "schema": SCHEMA, "subject": subject, "time": now, "user": private::user(),
            "context": cluster.map(Cluster::context), "server": cluster.map(Cluster::server),
        });
        backup.file("backup.json", format!("{about:#}\n").as_bytes())?;
        Ok(backup)
    }

    /// Saves objects as the server gave them, in a List that kubectl reads. The `resourceVersion`
    /// is left out, so that `kubectl replace` takes them.
    pub fn objects(&self, objects: &[Value]) -> Result<PathBuf> {
        let mut items = objects.to_vec();
        for metadata in
            items.iter_mut().filter_map(|item| item.get_mut("metadata")?.as_object_mut())
        {
            metadata.remove("resourceVersion");
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        self.file("objects.json", format!("{list:#}\n").as_bytes())
    }

    pub fn file(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.dir.join(name);
        let written = write_atomically(&path, content);
        let stored =
            written.and_then(|()| std::fs::File::options().write(true).open(&path)?.sync_all());
        stored.with_context(|| format!("cannot write the backup {}", path.display()))?;
        Ok(path)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }
}
