//! The usual division between Terraform and Argo CD, as advice for a repository without a contract.

use tenure_model::argocd::glob;
use tenure_model::estate::{App, Estate, Hold, Object, OwnerId};
use tenure_model::{Finding, ObjectId, Severity, kinds, unknown};

use crate::boundary::causes::{MOST_NAMED, cause, distinct, distinct_objects, group_by, named};
use crate::boundary::fields::declared::is_staying;

/// What must be kept as declared, and not only made, besides workloads and CRDs.
#[rustfmt::skip]
const CONVERGING: &[(&str, &str)] = &[
    ("eks.amazonaws.com", "NodeClass"), ("karpenter.k8s.aws", "EC2NodeClass"), ("karpenter.sh", "NodePool"),
];
/// Charts without which Argo CD cannot start, or that start it.
#[rustfmt::skip]
const BOOTSTRAP_CHARTS: &[&str] = &[
    "argo-cd", "argocd-apps", "aws-vpc-cni", "calico", "cilium", "coredns", "flannel", "tigera-operator",
];
/// API groups whose objects stand for resources of a cloud.
const CLOUD_GROUPS: &[&str] =
    &["*.services.k8s.aws", "*.upbound.io", "*.cnrm.cloud.google.com", "*.azure.com"];
/// Charts of what EKS offers as an add-on.
const ADDON_CHARTS: &[&str] = &[
    "aws-ebs-csi-driver",
    "aws-efs-csi-driver",
    "aws-vpc-cni",
    "coredns",
    "eks-pod-identity-agent",
];

/// One way of departing from the custom.
struct Custom {
    name: &'static str,
    /// The sentence, before and after what is named.
    words: [&'static str; 2],
    label: &'static str,
    why: &'static str,
    help: &'static str,
    find: fn(&Estate) -> Vec<Case<'_>>,
}

struct Case<'e> {
    owner: OwnerId,
    subject: String,
    object: Option<&'e Object>,
}

const CUSTOMS: &[Custom] = &[
    Custom {
        name: "workloads",
        words: ["Terraform owns", ", where Argo CD would correct drift"],
        label: "is only checked when Terraform runs",
        why: "workloads, operators, CRDs and node pools drift between applies",
        help: "move them with `tenure handoff ADDRESS --to argocd`",
        find: converging,
    },
    Custom {
        name: "foundations",
        words: ["Argo CD owns", ", which Terraform could keep with the cluster"],
        label: "reaches outside the cluster",
        why: "a prune can delete a cloud resource, and no plan shows it first",
        help: "declare cloud resources and EKS add-ons in Terraform",
        find: cloud,
    },
    Custom {
        name: "namespaces",
        words: ["CreateNamespace=true can make", " before Terraform does"],
        label: "may create the Namespace",
        why: "if the sync comes first, the apply fails because the Namespace exists",
        help: "drop CreateNamespace=true, or give the Namespace to Argo CD",
        find: created_namespaces,
    },
    Custom {
        name: "outputs",
        words: ["Terraform passes its outputs through", ""],
        label: "has values that only an apply knows",
        why: "Git no longer says what is deployed, and each change needs an apply",
        help: "put the values on the cluster's Secret, for an ApplicationSet to read",
        find: passed_outputs,
    },
];

pub(super) fn advice(estate: &Estate) -> Vec<Finding> {
    let of_custom = |custom: &'static Custom| {
        let groups = group_by((custom.find)(estate), |case| &estate.owner(case.owner).scope);
        groups.into_iter().map(move |cases| finding(estate, custom, &cases))
    };
    CUSTOMS.iter().flat_map(of_custom).collect()
}

fn finding(estate: &Estate, custom: &Custom, cases: &[Case<'_>]) -> Finding {
    let [before, after] = custom.words;
    let subjects = named(cases.iter().map(|case| &case.subject));
    let mut finding = Finding::new(Severity::Note, format!("{before} {subjects}{after}"))
        .case(custom.name)
        .objects(distinct_objects(cases.iter().filter_map(|case| case.object)))
        .owners(distinct(cases.iter().map(|case| case.owner)));
    for same in group_by(cases, |case| cause(estate, case.owner)).iter().take(MOST_NAMED) {
        finding = finding.label(estate.owner(same[0].owner).location.clone(), custom.label);
    }
    finding.note(custom.why).help(format!("{}; or state your own [contract]", custom.help))
}

fn converging(estate: &Estate) -> Vec<Case<'_>> {
    let disputed = distinct(estate.conflicts.iter().flat_map(|conflict| &conflict.owners));
    let is_terraform = |owner: OwnerId| {
        estate.resource(owner).is_some_and(|(_, resource)| resource.type_name != "aws_eks_addon")
            && is_staying(estate, owner)
            && !disputed.contains(&owner)
    };
    let converges = |id: &ObjectId| {
        kinds::runs_pods(id)
            || kinds::is_crd(id)
            || CONVERGING.iter().any(|(group, kind)| id.is(group, kind))
    };
    let plain = estate.claims().filter(|(object, claim)| {
        let is_plain = claim.hold == Hold::Whole && claim.release.is_none();
        is_plain && converges(&object.id) && is_terraform(claim.owner)
    });
    let plain = plain.map(|(object, claim)| Case {
        owner: claim.owner,
        subject: object.id.to_string(),
        object: Some(object),
    });
    let releases = estate.releases.iter().filter(|release| {
        is_terraform(release.owner)
            && !BOOTSTRAP_CHARTS.iter().any(|chart| release.installs(chart))
            && (!release.complete || estate.claims_of(release.owner).any(|it| converges(&it.0.id)))
    });
    let releases = releases.map(|release| Case {
        owner: release.owner,
        subject: format!("release {}", release.qualified_name()),
        object: None,
    });
    plain.chain(releases).collect()
}

fn cloud(estate: &Estate) -> Vec<Case<'_>> {
    let is_cloud = |id: &ObjectId| {
        id.group.contains('.') && CLOUD_GROUPS.iter().any(|group| glob::matches(group, &id.group))
    };
    let objects =
        estate.claims().filter(|(it, claim)| estate.app(claim.owner).is_some() && is_cloud(&it.id));
    let objects = objects.map(|(object, claim)| Case {
        owner: claim.owner,
        subject: object.id.to_string(),
        object: Some(object),
    });
    let mut resources = estate.roots.iter().flat_map(|root| &root.resources);
    let is_eks = resources.any(|resource| resource.type_name == "aws_eks_cluster");
    let releases = estate.releases.iter().filter(|it| is_eks && estate.app(it.owner).is_some());
    let addons = releases.filter_map(|release| {
        let chart = ADDON_CHARTS.iter().find(|chart| release.installs(chart))?;
        Some(Case { owner: release.owner, subject: format!("add-on {chart}"), object: None })
    });
    objects.chain(addons).collect()
}

fn created_namespaces(estate: &Estate) -> Vec<Case<'_>> {
    let creating =
        estate.apps.iter().filter(|app| app.spec.has_sync_option("CreateNamespace=true"));
    let cases = creating.filter_map(|app| {
        let id = ObjectId::new("", "Namespace", "", &app.spec.destination().namespace);
        let object = estate.object(app.cluster, &id)?;
        let mut claims = object.claims.iter().filter(|claim| claim.hold == Hold::Whole);
        let is_terraforms = claims.any(|claim| estate.resource(claim.owner).is_some());
        // Argo CD's own namespace is there before any sync.
        (is_terraforms && id.name != app.settings.namespace).then(|| Case {
            owner: app.owner,
            subject: id.to_string(),
            object: Some(object),
        })
    });
    cases.collect()
}

fn passed_outputs(estate: &Estate) -> Vec<Case<'_>> {
    let passes = |app: &&App| {
        let is_output = |reference: &str| !reference.starts_with("var.") && reference.contains('.');
        let has_output = |source: &&serde_json::Value| {
            let settings = format!("{}{}", source["helm"], source["kustomize"]);
            unknown::references(&settings).any(is_output)
        };
        app.parent.is_some_and(|parent| estate.resource(parent).is_some())
            && app.spec.sources().iter().any(has_output)
    };
    let case = |app: &App| Case {
        owner: app.owner,
        subject: estate.owner(app.owner).to_string(),
        object: None,
    };
    estate.apps.iter().filter(passes).map(case).collect()
}
