//! From YAML to nodes, with aliases and `<<` resolved.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};

use super::budget::{Budget, NODE_SIZE, check_depth};
use super::node::{Map, Merging, Node, Place, Value};
use super::scalars;
use crate::Result;

/// Those of a file that are not empty.
pub(super) fn documents(text: &str, file: &Arc<Path>, budget: &Budget) -> Result<Vec<Node>> {
    let mut reader =
        Reader { parser: Parser::new_from_str(text), file, budget, anchors: HashMap::new() };
    let mut documents = Vec::new();
    loop {
        match reader.next_event()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (Event::DocumentStart { .. }, _) => {
                documents.extend(reader.node(0)?.filter(|it| !matches!(it.value, Value::Null)));
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    file: &'a Arc<Path>,
    budget: &'a Budget,
    anchors: HashMap<usize, Node>,
}

impl<'a> Reader<'a> {
    fn next_event(&mut self) -> Result<(Event<'a>, Place)> {
        match self.parser.next_event().expect("nothing is read after the stream's end") {
            Ok((event, Span { start, .. })) => Ok((event, Place::new(self.file, start.line()))),
            Err(error) => Err(Place::new(self.file, error.marker().line()).error(
                format!("this is not valid YAML: {}", error.info()),
                "indent with spaces, and quote a value that has `: ` or ` #` in it, or begins with a mark",
            )),
        }
    }

    /// `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        let (event, place) = self.next_event()?;
        check_depth(depth, &place)?;
        self.budget.spend(NODE_SIZE, &place)?;
        let (value, anchor, tag) = match event {
            Event::Alias { anchor_id, .. } => {
                return self.alias(anchor_id, &place, depth).map(Some);
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (scalar(&value, style, tag.as_deref()), anchor_id, tag)
            }
            Event::SequenceStart { anchor_id, tag, .. } => (self.list(depth)?, anchor_id, tag),
            Event::MappingStart { anchor_id, tag, .. } => (self.map(depth)?, anchor_id, tag),
            _ => return Ok(None),
        };
        let merging = match tag.as_deref().map(Tag::parts) {
            Some(("!", "reset")) => Merging::Reset,
            Some(("!", "override")) => Merging::Override,
            _ => Merging::Usual,
        };
        let node = Node { merging, ..Node::new(value, place) };
        if anchor != 0 {
            self.anchors.insert(anchor, self.budget.copy(&node, &node.place, 0)?);
        }
        Ok(Some(node))
    }

    fn alias(&self, anchor: usize, place: &Place, depth: usize) -> Result<Node> {
        let within_itself = || place.error("this alias is within its own anchor", "move it out");
        self.budget.copy(self.anchors.get(&anchor).ok_or_else(within_itself)?, place, depth)
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let mut map = Map::new();
        while let Some(key) = self.node(depth + 1)? {
            let Value::Text(name) = key.value else {
                return Err(key.error("this key is not text", "put it in quotes"));
            };
            let mut value = self.node(depth + 1)?.expect("the parser gives each key a value");
            value.place.line = key.place.line;
            if let Some(first) = map.insert(name.clone(), value) {
                let problem =
                    format!("`{name}` is given twice, first in line {}", first.place.line);
                let hint =
                    if name == "<<" { "write `<<: [*one, *other]`" } else { "keep one of them" };
                return Err(key.place.error(problem, hint));
            }
        }
        if let Some(defaults) = map.remove("<<") {
            add_defaults(&mut map, defaults)?;
        }
        Ok(Value::Map(map))
    }
}

/// A map's own keys win, and then the earlier of several defaults.
fn add_defaults(map: &mut Map, defaults: Node) -> Result<()> {
    match defaults.value {
        Value::Map(defaults) => {
            defaults.into_iter().for_each(|(key, node)| _ = map.entry(key).or_insert(node));
            Ok(())
        }
        Value::List(several) => several.into_iter().try_for_each(|it| add_defaults(map, it)),
        _ => {
            Err(defaults.error("`<<` must be a mapping", "give it the alias of one, as in `*base`"))
        }
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let has_type = match tag.and_then(Tag::core_suffix) {
        Some(suffix) => suffix != "str",
        None => matches!(style, ScalarStyle::Plain { .. }),
    };
    if has_type { scalars::plain(text) } else { Value::Text(text.to_owned()) }
}
