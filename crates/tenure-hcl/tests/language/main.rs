mod console;
mod limits;
mod unknowns;

use std::path::Path;

use tenure_files::Sandbox;
use tenure_hcl::syntax::Source;
use tenure_hcl::{Evaluator, NoNames, STACK_BYTES, Session, Value};

/// The value of `text` with `names` bound, and the failures on the way.
fn evaluate_in(dir: Option<&Path>, text: &str, names: &[(&str, Value)]) -> (Value, Vec<String>) {
    let work = || {
        let sandbox = Sandbox::new(dir).expect("the directory exists");
        let session = Session::new(dir.unwrap_or(Path::new("/")), sandbox);
        let evaluator = Evaluator::new(&session, &NoNames);
        let evaluator =
            names.iter().fold(evaluator, |outer, (name, value)| outer.with(name, value.clone()));
        match Source::new(Path::new("/code/main.tf"), text.to_owned()).expression() {
            Ok(written) => {
                let value = evaluator.attribute(&written);
                (
                    value,
                    session
                        .problems
                        .take()
                        .iter()
                        .map(|problem| problem.error.to_string())
                        .collect(),
                )
            }
            Err(error) => (Value::Null, vec![error.to_string()]),
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("a thread starts").join().expect("evaluation does not panic")
    })
}
