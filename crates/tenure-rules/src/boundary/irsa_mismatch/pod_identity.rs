//! Pod Identity associations whose ServiceAccount does not exist.

use tenure_model::estate::Estate;
use tenure_model::terraform::Resource;
use tenure_model::{Finding, ObjectId, Severity};

use super::trust::attribute;
use crate::boundary::causes::named;
use crate::boundary::fields::declared::is_going;

pub(super) fn check(estate: &Estate) -> Vec<Finding> {
    let resources = estate.roots.iter().flat_map(|root| &root.resources);
    let associations = resources.filter(|it| it.type_name == "aws_eks_pod_identity_association");
    associations.filter(|it| !is_going(it)).filter_map(|it| judge(estate, it)).collect()
}

fn judge(estate: &Estate, association: &Resource) -> Option<Finding> {
    let [namespace, name] = ["namespace", "service_account"].map(|it| attribute(association, it));
    let id = ObjectId::new("", "ServiceAccount", namespace, name);
    let accounts = estate.of_kind("", "ServiceAccount");
    let exists = name == "default" || accounts.iter().any(|account| account.id.may_equal(&id));
    if name.is_empty() || !id.is_known() || exists || may_be_unseen(estate, &id) {
        return None;
    }
    // With nothing like it in sight, its workload is most likely in another repository.
    let alike = accounts.iter().filter(|it| it.id.namespace == namespace || it.id.name == name);
    let alike = named(alike.filter(|it| it.id.name != "default").map(|it| it.id.qualified_name()));
    let code = association.code.as_ref();
    let message = format!("{} gives a role to {id}, which nothing declares", association.address);
    let mut finding = Finding::new(Severity::Warning, message)
        .case(&association.address)
        .label(code.map(|code| code.location.clone()), "matches no Pod")
        .assuming(["nothing outside what was read creates it"])
        .assuming(code.and_then(|code| code.condition.as_ref()))
        .note(format!("there is only {alike}, whose Pods get no credentials from it"))
        .help("give the association the namespace and name of the workload's ServiceAccount");
    finding.objects.extend(accounts.first().map(|account| (account.cluster, id)));
    (!alike.is_empty()).then_some(finding)
}

/// Add-ons, and sources that were not rendered, have ServiceAccounts that only the cluster shows.
fn may_be_unseen(estate: &Estate, id: &ObjectId) -> bool {
    if estate.live.iter().any(|cluster| cluster.has_read_kind_of(id)) {
        return false;
    }
    let is_here = |namespace: &str| tenure_model::unknown::may_equal(namespace, &id.namespace);
    ["kube-system", "amazon-cloudwatch"].contains(&id.namespace.as_str())
        || estate.releases.iter().any(|release| !release.complete && is_here(&release.namespace))
        || estate
            .apps
            .iter()
            .any(|it| !it.fully_rendered() && is_here(&it.spec.destination().namespace))
}
