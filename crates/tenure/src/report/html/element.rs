//! A tree of elements. Names are constants; every other text is masked and escaped on the way out.

use crate::report::text::style::lines;

const VOID: &[&str] = &["input"];

pub(super) struct Element {
    tag: &'static str,
    attributes: Vec<(&'static str, String)>,
    children: Vec<Child>,
}

enum Child {
    Element(Element),
    Text(String),
    Prose(String),
}

/// `classes` may be empty.
pub(super) fn el(tag: &'static str, classes: &str) -> Element {
    let element = Element { tag, attributes: Vec::new(), children: Vec::new() };
    if classes.is_empty() { element } else { element.attr("class", classes) }
}

impl Element {
    /// `value` is never the user's: masking could break a class or an index, so it is only escaped.
    pub(super) fn attr(mut self, name: &'static str, value: impl ToString) -> Self {
        self.attributes.push((name, value.to_string()));
        self
    }

    pub(super) fn flag(self, name: &'static str, is_set: bool) -> Self {
        if is_set { self.attr(name, "") } else { self }
    }

    pub(super) fn text(mut self, text: impl ToString) -> Self {
        self.children.push(Child::Text(text.to_string()));
        self
    }

    /// A sentence in which backticks mark code.
    pub(super) fn prose(mut self, text: &str) -> Self {
        self.children.push(Child::Prose(text.to_owned()));
        self
    }

    pub(super) fn child(self, child: Self) -> Self {
        self.children([child])
    }

    pub(super) fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children.into_iter().map(Child::Element));
        self
    }

    pub(super) fn write(&self, output: &mut String) {
        output.extend(["<", self.tag]);
        for (name, value) in &self.attributes {
            output.extend([" ", name, "=\"", &escape(value), "\""]);
        }
        output.push('>');
        let safe = |text| escape(&lines(text));
        for child in &self.children {
            match child {
                Child::Element(element) => element.write(output),
                Child::Text(text) => *output += &safe(text),
                Child::Prose(text) => *output += &with_code(&safe(text)),
            }
        }
        if !VOID.contains(&self.tag) {
            output.extend(["</", self.tag, ">"]);
        }
    }
}

fn with_code(html: &str) -> String {
    if html.matches('`').count() % 2 == 1 {
        return html.to_owned();
    }
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.to_owned(),
        _ => format!("<code>{piece}</code>"),
    };
    html.split('`').enumerate().map(piece).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The first `most` items in a container of this class, and the rest behind a disclosure.
pub(super) fn folded(class: &str, mut items: Vec<Element>, most: usize) -> Vec<Element> {
    // Hiding one or two saves no room.
    let rest = if items.len() > most + 2 { items.split_off(most) } else { Vec::new() };
    let shown = (!items.is_empty()).then(|| el("div", class).children(items));
    shown.into_iter().chain(fold(&format!("{} more", rest.len()), class, rest)).collect()
}

pub(super) fn fold(title: &str, class: &str, items: Vec<Element>) -> Option<Element> {
    (!items.is_empty()).then(|| {
        let summary = el("summary", "").text(title);
        el("details", "fold twig").child(summary).child(el("div", class).children(items))
    })
}

/// Nothing, if there is no content.
pub(super) fn section(id: &str, title: &str, hint: &str, content: Vec<Element>) -> Option<Element> {
    let heading = el("h2", "").text(title).child(el("small", "").text(hint));
    (!content.is_empty()).then(|| el("section", "").attr("id", id).child(heading).children(content))
}

pub(super) fn table_head(columns: &[&str]) -> Element {
    el("thead", "").child(el("tr", "").children(columns.iter().map(|name| el("th", "").text(name))))
}
