use tenure_model::{FieldPath, Span};

use super::tree::{self, Shape, line_end, line_start};

/// Where a field of the manifest at `line` is written, or else its nearest ancestor.
///
/// The span covers the key, and the value if that is a scalar on the same line. When no part of
/// the path is written, or it is empty, the span is the content of `line` itself.
pub fn locate(text: &str, line: u32, path: &FieldPath) -> Option<Span> {
    let documents = tree::documents(text).ok()?;
    let (index, offset) = tree::document_at(text, &documents, line)?;
    let (object, _) = documents[index].object_at(text, offset);
    let (start, end) = match object.trail(path).last() {
        Some(child) => {
            let key = child.key.as_ref().filter(|_| child.node.shape != Shape::Leaf);
            (child.start(), key.map_or(child.node.range.end, |(_, key)| key.end))
        }
        None => {
            (text.len() - text[offset..].trim_start_matches(['\u{feff}', ' ']).len(), text.len())
        }
    };
    let first = line_start(text, start);
    Some(Span {
        line: u32::try_from(text[..start].matches('\n').count() + 1).ok()?,
        columns: start - first..end.clamp(start, line_end(text, start)) - first,
    })
}
