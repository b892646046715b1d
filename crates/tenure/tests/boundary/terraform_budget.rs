//! `terraform-budget`.

use crate::pieces::*;

const BUDGET: &str = "terraform-budget";

#[test]
fn the_budget_is_advice_until_it_is_set() {
    let three = namespaces(r#"["a", "b", "c"]"#);
    let with = |budget| found(BUDGET, &format!("{three}-- tenure.toml --\n[contract]\n{budget}\n"));
    assert!(with("")[0].starts_with("note: Terraform has 3 resources"));
    assert!(with("terraform-budget = 2")[0].starts_with("error: Terraform has 3 resources"));
    assert_eq!(with("terraform-budget = 3"), QUIET);

    let addon = "resource \"aws_eks_addon\" \"dns\" { addon_name = \"coredns\" }\n";
    assert_eq!(found(BUDGET, &(namespaces(r#"["a", "b"]"#) + addon)), QUIET);
}
