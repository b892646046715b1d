use tenure_lab::{Project, Ran, binary, tools};

use crate::pieces::platform;

fn map_with(project: &Project, variables: &[(&str, &str)]) -> Ran {
    let mut command = tools::command(binary());
    command.env_remove("NO_COLOR").envs(variables.iter().copied());
    Ran::of(command, project.repo.dir(), "map").exits(0)
}

#[test]
fn a_pipe_gets_no_colour_and_no_color_wins_over_forcing_it() {
    let project = platform("web", "settings");
    let is_coloured = |variables| map_with(&project, variables).stdout.contains('\u{1b}');
    assert!(!is_coloured(&[]) && is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn the_map_fits_the_width_and_loses_no_word() {
    let project = platform("web", "settings");
    let [wide, narrow] =
        ["500", "56"].map(|width| map_with(&project, &[("COLUMNS", width)]).stdout);
    let longest = |text: &str| text.lines().map(|line| line.chars().count()).max().unwrap();
    assert!(longest(&wide) > 56 && longest(&narrow) <= 56, "{narrow}");
    assert!(wide.split_whitespace().eq(narrow.split_whitespace()), "{wide}{narrow}");
}
