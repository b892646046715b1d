//! Adding to a block or a list in the style that it is written in.

use tenure_hcl::syntax::{Block, Expr, Kind};

use super::{EditError, Result};

/// Text to insert at offsets, in rising order. Line breaks are written as `\n`.
type Insertions = Vec<(usize, String)>;

/// How the file is written around one resource.
pub(super) struct Layout<'t> {
    text: &'t str,
    line_break: &'static str,
    /// One level of indentation.
    step: &'t str,
}

impl<'t> Layout<'t> {
    pub(super) fn of(text: &'t str, resource: &Block) -> Self {
        let line = text[resource.header.start..].split_inclusive('\n').next().unwrap_or_default();
        let is_crlf = line.ends_with("\r\n") || (!line.ends_with('\n') && text.contains("\r\n"));
        let layout = Self { text, line_break: if is_crlf { "\r\n" } else { "\n" }, step: "  " };
        let outer = layout.indentation(resource.header.start);
        let inner = first_item(resource).and_then(|at| layout.indentation(at).strip_prefix(outer));
        Self { step: inner.filter(|step| !step.is_empty()).unwrap_or(layout.step), ..layout }
    }

    /// The text with insertions made, in the file's own line endings.
    pub(super) fn with(&self, insertions: &Insertions) -> String {
        let mut text = self.text.to_owned();
        for (offset, addition) in insertions.iter().rev() {
            // What now ends a line keeps no space after it.
            let ends_line = addition.starts_with('\n') && !text[..*offset].ends_with('\n');
            let kept = if ends_line {
                text[..*offset].trim_end_matches([' ', '\t']).len()
            } else {
                *offset
            };
            text.replace_range(kept..*offset, &addition.replace('\n', self.line_break));
        }
        text
    }

    /// Adds an argument to a resource's `lifecycle` block, which need not exist.
    pub(super) fn append_to_lifecycle(&self, resource: &Block, argument: &str) -> Insertions {
        match resource.body.block("lifecycle") {
            Some(lifecycle) => self.append(lifecycle, &[argument]),
            None => {
                self.append(resource, &["lifecycle {", &format!("{}{argument}", self.step), "}"])
            }
        }
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    fn indentation(&self, offset: usize) -> &'t str {
        let line = &self.text[self.line_start(offset)..offset];
        &line[..line.len() - line.trim_start().len()]
    }

    /// The start of the line of a bracket or an argument, if that is the first thing on it.
    fn own_line(&self, at: usize) -> Option<usize> {
        Some(self.line_start(at)).filter(|&start| self.text[start..at].trim().is_empty())
    }

    /// Adds lines at the end of a block, after an empty one so that no `=` needs realigning.
    pub(super) fn append(&self, block: &Block, lines: &[&str]) -> Insertions {
        let (outer, step, closing) =
            (self.indentation(block.header.start), self.step, block.end - 1);
        let added: String = lines.iter().map(|line| format!("{outer}{step}{line}\n")).collect();
        let first = first_item(block);
        if let Some(start) = self.own_line(closing) {
            let previous = &self.text[self.line_start(start - 1)..start];
            let gap = if first.is_some() && !previous.trim().is_empty() { "\n" } else { "" };
            return vec![(start, format!("{gap}{added}"))];
        }
        // A block on one line can hold one argument only, so it is opened up.
        let opened = first
            .filter(|at| self.own_line(*at).is_none())
            .map(|at| (at, format!("\n{outer}{step}")));
        let gap = if first.is_some() { "\n" } else { "" };
        opened.into_iter().chain([(closing, format!("\n{gap}{added}{outer}"))]).collect()
    }

    /// Adds an item at the end of a list.
    pub(super) fn push(&self, list: &Expr, item: &str) -> Result<Insertions> {
        let Kind::Tuple(items) = &list.kind else { return Err(EditError::NotAList) };
        let closing = list.span.end - 1;
        let Some(last) = items.last() else {
            return Ok(vec![match self.own_line(closing) {
                Some(start) => {
                    (start, format!("{}{}{item},\n", self.indentation(closing), self.step))
                }
                None => (closing, item.to_owned()),
            }]);
        };
        let after = self.text[last.span.end..closing].trim_start_matches([' ', '\t']);
        let ends_line = after.starts_with([',', '#', '\r', '\n']) || after.starts_with("//");
        let has_late_comma = after.lines().skip(1).any(|line| line.trim_start().starts_with(','));
        Ok(match self.own_line(closing).filter(|_| ends_line && !has_late_comma) {
            Some(start) if after.starts_with(',') => {
                vec![(start, format!("{}{item},\n", self.indentation(last.span.start)))]
            }
            Some(start) => vec![
                (last.span.end, ",".to_owned()),
                (start, format!("{}{item}\n", self.indentation(last.span.start))),
            ],
            None => vec![(last.span.end, format!(", {item}"))],
        })
    }
}

fn first_item(block: &Block) -> Option<usize> {
    let arguments = block.body.attributes.iter().map(|argument| argument.name_span.start);
    arguments.chain(block.body.blocks.iter().map(|inner| inner.header.start)).min()
}
