//! Watches a cluster, publishes metrics and gates rollouts.
