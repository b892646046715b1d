//! `missing-lock-file`.

use crate::pieces::*;

#[test]
fn a_root_needs_a_lock_file_and_a_module_does_not() {
    let module = typed_deployment("").replace("infra/", "modules/web/");
    let files = module + "-- infra/main.tf --\nmodule \"web\" { source = \"../modules/web\" }\n";
    let rule = "missing-lock-file";
    assert_eq!(found(rule, &files), ["note: root infra has no .terraform.lock.hcl"]);
    assert_eq!(found(rule, &(files + "-- infra/.terraform.lock.hcl --\n# locks\n")), QUIET);
}
