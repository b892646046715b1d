//! Pages about waivers and levels.

use crate::page::*;

fn commented(example: &Example) -> String {
    beside_chart_app(&format!("{}{RELEASE}", example.text()))
}

#[test]
fn expired_waiver() {
    Page::of("expired-waiver").holds_in(commented);
}

#[test]
fn invalid_waiver() {
    Page::of("invalid-waiver").holds_in(commented);
}

#[test]
fn loosened_policy() {
    let (page, base) = (Page::of("loosened-policy"), beside_chart_app(RELEASE));
    page.reports(&change(&base, &text("tenure.toml", &page.before.side('+'))));
    page.is_quiet(&change(&base, &text("infra/main.tf", &page.after.side('+'))));
}

#[test]
fn unused_waiver() {
    let elsewhere = beside_chart_app(&RELEASE.replace("\"prod\"", "\"test\""));
    Page::of("unused-waiver").holds_in(|it| text("tenure.toml", it.text()) + &elsewhere);
}
