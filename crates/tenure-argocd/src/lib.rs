//! Works out what Argo CD Applications and ApplicationSets produce.
