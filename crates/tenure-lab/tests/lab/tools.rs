use tenure_lab::tools;

#[test]
fn a_command_inherits_nothing_of_ours() {
    let output = tools::command("env").output().unwrap();
    let variables = String::from_utf8(output.stdout).unwrap();
    assert!(variables.contains("AWS_EC2_METADATA_DISABLED=true"));
    assert!(
        std::env::var_os("CARGO_MANIFEST_DIR").is_some()
            && !variables.contains("CARGO_MANIFEST_DIR")
    );
}

#[test]
#[ignore = "needs the lab"]
fn terraform_and_tofu_find_providers_in_the_mirror() {
    for program in ["terraform", "tofu"] {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(
            dir.path().join("main.tf"),
            "provider \"helm\" {}\nprovider \"kubernetes\" {}\n",
        )
        .unwrap();
        let output = tools::command(program).arg("init").current_dir(&dir).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
