//! The same code through the reader and through a real plan.

use tenure_model::Json;

use crate::{Tree, addresses, code_of};

const ROOT: &str = r#"
variable "teams" { type = map(object({ size = optional(number, 1), on = optional(bool, true) })) }
module "team" {
  source   = "./team"
  for_each = { for name, team in var.teams : name => team if team.on }
  size     = each.value.size
}
resource "terraform_data" "odd" {
  for_each = toset(["a b", "q\"uote", "back\\slash", "é", "$${x}", "1", "line\nbreak"])
  input    = each.key
}
resource "terraform_data" "sum" {
  count = sum([for team in module.team : length(team.names)])
  input = module.team["web"].names
}
resource "terraform_data" "chained" {
  for_each = terraform_data.odd
  input    = each.value.input
}"#;

const TEAM: &str = r#"
variable "size" { type = number }
module "leaf" {
  source = "../leaf"
  count  = var.size
}
resource "terraform_data" "member" {
  count = var.size
  input = format("%s-%02d", path.module, count.index)
}
output "names" { value = terraform_data.member[*].input }"#;

#[test]
#[ignore = "needs the lab"]
fn addresses_and_arguments_match_a_real_plan() {
    for program in ["terraform", "tofu"] {
        let tree = Tree::new(&[
            ("main.tf", ROOT),
            (
                "terraform.tfvars",
                "teams = { web = { size = \"2\" }, db = {}, off = { on = false } }",
            ),
            ("team/main.tf", TEAM),
            (
                "leaf/main.tf.json",
                r#"{"resource": {"terraform_data": {"one": {"input": "${path.module}"}}}}"#,
            ),
        ]);
        let root = tree.evaluate();
        let run = |args: &[&str]| {
            let output = tenure_lab::tools::command(program)
                .args(args)
                .current_dir(&tree.dir)
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            output.stdout
        };
        run(&["init"]);
        run(&["plan", "-out=plan"]);
        let plan: serde_json::Value =
            serde_json::from_slice(&run(&["show", "-json", "plan"])).unwrap();
        let changes = plan["resource_changes"].items();
        let mut planned: Vec<_> = changes.iter().map(|change| change["address"].text()).collect();
        planned.sort_unstable();
        assert_eq!(addresses(&root), planned);
        for change in changes {
            assert_eq!(
                code_of(&root, change["address"].text()).attributes["input"],
                change["change"]["after"]["input"]
            );
        }
    }
}
