//! `bootstrap` and `recover` are killed again and again, and the same command then finishes.
//! `TENURE_KILL_SEED` chooses other moments.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenure_lab::Process;

use crate::scene::{APPLY, CONTROLLER, Scene, VALUES};

const LOCK: &str =
    "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/lock-tfstate-default-dev";
const SECRETS: &str = "/api/v1/namespaces/argocd/secrets";

#[derive(Clone, Copy, Debug)]
enum Victim {
    Group,
    TenureAlone,
}

struct Killer<'s> {
    scene: &'s Scene,
    state: u64,
    /// Dropping one would end the Terraform that it left running.
    orphans: Vec<Process>,
}

impl Killer<'_> {
    fn random(&mut self, below: u64) -> u64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) % below
    }

    /// Says whether it was still running. A run that ends by itself must not have failed.
    fn kill_when(&mut self, arguments: &str, victim: Victim, is_time: impl Fn() -> bool) -> bool {
        let Scene { lab, repo, searcher, .. } = self.scene;
        let (mut command, log) = (searcher.command(lab), lab.scratch_dir("killed").join("log"));
        command.current_dir(repo.dir()).args(arguments.split(' '));
        let mut process = Process::spawn(command, &log).expect("tenure starts");
        while !process.has_exited() && !is_time() {
            std::thread::sleep(Duration::from_millis(5));
        }
        let was_running = !process.has_exited();
        match victim {
            Victim::TenureAlone if was_running => {
                process.signal("KILL");
                self.orphans.push(process);
            }
            _ => drop(process),
        }
        let said = std::fs::read_to_string(log).expect("it has a log");
        eprintln!("$ tenure {arguments} ({victim:?}, killed: {was_running})\n{said}");
        let is_fine = ["Done.", "Nothing to do", "Argo CD runs again"].map(|it| said.contains(it));
        assert!(was_running || is_fine.contains(&true), "a run after a kill failed");
        was_running
    }

    fn kill_at_random(&mut self, arguments: &str, times: usize, within_ms: u64) {
        for _ in 0..times {
            let victim = [Victim::Group, Victim::TenureAlone][self.random(2) as usize];
            let end = Instant::now() + Duration::from_millis(self.random(within_ms));
            self.kill_when(arguments, victim, || Instant::now() > end);
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn bootstrap_and_recover_finish_after_being_killed() {
    Scene::play(|scene| {
        let seed = std::env::var("TENURE_KILL_SEED").map_or(1, |it| it.parse().expect("a number"));
        let mut killer = Killer { scene, state: seed, orphans: Vec::new() };
        scene.write_platform();
        bring_up(scene, &mut killer);
        let pods = scene.sample_pods();

        let (recover, good) = (format!("recover --fetch {APPLY}"), scene.read(VALUES));
        scene.repo.write(VALUES, &format!("{good}image: argocd:broken\n"));
        scene.repo.publish("Break Argo CD");
        scene.wait_until_broken();
        killer.kill_at_random(&recover, 5, 2000);
        scene.tenure(&recover).exits(1).says("Argo CD runs again");
        scene.repo.write(VALUES, &good);
        scene.repo.publish("Revert");
        killer.kill_at_random(&recover, 3, 2000);
        scene.tenure(&recover).exits(0);
        assert_is_whole(scene);

        scene.delete_argocd();
        killer.kill_at_random(&recover, 6, 2500);
        scene.tenure(&recover).exits(0);
        assert_is_whole(scene);
        // Its autoscaler adds pods meanwhile.
        let now = scene.sample_pods();
        assert!(!pods.is_empty() && pods.split(' ').all(|it| now.contains(it)), "{pods} -> {now}");
    });
}

fn bring_up(scene: &Scene, killer: &mut Killer<'_>) {
    let bootstrap = format!("bootstrap {APPLY}");
    let exists = |path: String| move || scene.lab.api().get(&path).is_ok();
    let record = |release| exists(format!("{SECRETS}/sh.helm.release.v1.{release}.v1"));
    killer.kill_when(&bootstrap, Victim::Group, exists(LOCK.into()));
    // Chance seldom hits the moments at which Helm has a record and Terraform has none.
    killer.kill_when(&bootstrap, Victim::Group, record("argocd"));
    let settings = exists("/api/v1/namespaces/argocd/configmaps/argocd-cm".into());
    killer.kill_when(&bootstrap, Victim::Group, settings);
    let settings = scene.get("configmap/argocd-cm")["metadata"]["uid"].take();
    killer.kill_when(&bootstrap, Victim::Group, record("root"));
    let holder = || scene.lab.api().get(LOCK).unwrap_or_default()["spec"]["holderIdentity"].take();
    assert_anothers_lock_stays(scene, &bootstrap);
    let left = holder();
    killer.kill_when(&bootstrap, Victim::TenureAlone, || holder().is_string() && holder() != left);
    killer.kill_at_random(&bootstrap, 4, 8000);
    scene.tenure(&bootstrap).exits(0);

    scene.tenure(&bootstrap).exits(0).says("Nothing to do");
    assert_is_whole(scene);
    assert!(holder().is_null());
    assert_eq!(scene.get("configmap/argocd-cm")["metadata"]["uid"], settings);
    assert_eq!(
        scene.lab.helm(&["list", "-n", "argocd", "--deployed", "-q"]).trim(),
        "argocd\nroot"
    );
    assert!(scene.lab.try_get("kube-system", "configmap/tenure-bootstrap").is_none());
}

/// Makes the killed run's lock look like one of another machine, for the length of a run.
fn assert_anothers_lock_stays(scene: &Scene, bootstrap: &str) {
    const INFO: &str = "app.terraform.io/lock-info";
    let api = scene.lab.api();
    let lease = || api.get(LOCK).expect("Terraform made it");
    let describe = |info: &str| {
        let patch = json!({"metadata": {"annotations": {INFO: info}}});
        api.merge_patch(LOCK, &patch).expect("it can be patched");
    };
    let before = lease();
    let own = before["metadata"]["annotations"][INFO].as_str().expect("the state is locked");
    let mut theirs: Value = serde_json::from_str(own).expect("it is JSON");
    theirs["Who"] = "someone@elsewhere".into();
    describe(&theirs.to_string());
    scene.tenure(bootstrap).exits(2).says("force-unlock");
    assert_eq!(lease()["spec"], before["spec"]);
    describe(own);
}

fn assert_is_whole(scene: &Scene) {
    scene.lab.app("argocd").refresh().wait_synced().wait_healthy();
    assert_eq!(scene.controller_image(), "argocd:good");
    assert_eq!(scene.lab.tracker("argocd", CONTROLLER).as_deref(), Some("argocd"));
    assert!(!scene.kubectl("get appprojects -n argocd -o json").contains("\"syncWindows\""));
}
