//! Pull requests, pipelines, aborting, and two runs at once.

use std::process::Stdio;

use tenure_lab::{Ran, Run};

use crate::site::{Apply, GO, Site, release};

#[test]
#[ignore = "needs the lab"]
fn a_team_that_merges_by_pull_request_and_applies_in_its_pipeline() {
    let site = Site::new("staged");
    site.sibling(Apply::ServerSide).with_root(&["NS-other"]).provision("terraform", &release(""));
    let (uids, code) = (site.uids(), site.read("infra/main.tf"));
    let command = "helm_release.web --to argocd:NS --pipeline --apply --yes";
    let abort = "helm_release.web --abort --apply --yes";

    // Before any merge, an abort only puts the files back.
    site.handoff(command).exits(1).says("have to be merged");
    site.handoff(abort).exits(0);
    site.assert_committed();

    site.repo.git(&["switch", "--create", "review"]);
    site.handoff(command).exits(1).says("have to be merged");
    site.lab.tenure(site.repo.dir(), "check --notes").exits(0).says("handoff");
    site.publish().handoff(command).exits(1).says("the default branch does not have");
    assert!(!site.has_app("NS"));
    site.repo.git(&["switch", "main"]);
    site.repo.git(&["merge", "review"]);
    site.publish().handoff(command).exits(1).says("have your pipeline apply it");
    assert!(site.has_app("NS") && site.tracker("cm/web").is_empty());

    // After it, the Application has to go too, and what others have written since stays.
    site.write(&format!("-- infra/main.tf --\n{}\n\n# theirs", site.read("infra/main.tf")))
        .publish();
    site.handoff(&format!("{abort} --push")).exits(0);
    assert!(!site.assert_committed().has_app("NS"));
    assert!(
        site.read("infra/main.tf").starts_with(&code)
            && site.read("infra/main.tf").contains("# theirs")
    );

    // From here on tenure sees only an exported state, as where it may not even plan.
    let state = site.lab.scratch_dir("export").join("state.json");
    let export = || std::fs::write(&state, site.terraform("terraform", "state pull")).unwrap();
    let command = format!("{command} --state {}", state.display());
    export();
    site.handoff(&command).exits(1).says("have to be merged");
    let plan = site.repo.dir().join("infra/.terraform.plan");
    let judged = || {
        site.terraform("terraform", &format!("plan -out={}", plan.display()));
        site.lab.tenure(site.repo.dir(), &format!("check . --plan {}", plan.display()))
    };
    site.replace("infra/main.tf", "destroy = false", "destroy = true");
    judged().exits(1);
    site.replace("infra/main.tf", "destroy = true", "destroy = false");
    judged().exits(0);
    site.publish().terraform("terraform", &format!("apply {}", plan.display()));
    export();
    site.handoff(abort).exits(1).says("too late").says("--to terraform:infra");
    site.handoff(&command).exits(1).says("same UIDs").says("have to be merged");
    site.publish().handoff(&command).exits(0).says("Nothing to do");

    assert_eq!(site.assert_committed().tracker("deploy/web"), "NS");
    site.app("NS-root").refresh();
    site.app("NS").wait_until("to heal itself", |app| {
        app["spec"]["syncPolicy"]["automated"]["selfHeal"] == true
    });
    site.assert_helm_cannot_uninstall("web");
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn a_second_run_is_kept_out_until_the_first_is_killed() {
    let site = Site::new("twice");
    site.helm("install web charts/web");
    let (uids, command) =
        (site.uids(), format!("handoff release/web -n {0} --to argocd:{0} {GO}", site.ns));
    // The first run hangs in the user's own Git hook, in the middle of its steps.
    let (entered, hook) =
        (site.lab.scratch_dir("hook").join("entered"), site.repo.dir().join(".git/hooks/pre-push"));
    let script = format!(
        "#!/bin/sh\ntouch {0}\nwhile [ -e {0} ]; do sleep 0.1; done\nexit 1\n",
        entered.display()
    );
    tenure_lab::write_file(&hook, &script);
    site.lab.command("chmod").arg("+x").arg(&hook).run();
    let mut first = site.lab.command(tenure_lab::binary());
    first
        .current_dir(site.repo.dir())
        .args(command.split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut first = first.spawn().unwrap();
    tenure_lab::wait_until("the first run to reach its push", || entered.exists());
    std::fs::remove_file(&hook).unwrap();
    let again = || Ran::of(site.lab.command(tenure_lab::binary()), site.repo.dir(), &command);

    let second = again();
    let was_created = site.has_app("NS");
    first.kill().unwrap();
    first.wait().unwrap();
    std::fs::remove_file(&entered).unwrap();

    second.exits(1).says("refused");
    assert!(!was_created);
    again().exits(0);
    assert_eq!((site.assert_committed().tracker("cm/web"), site.uids()), ("NS".into(), uids));
}
