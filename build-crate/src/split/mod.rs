//! Step 3: from the IR of a crate to a module for each entry, with only what that entry uses.
//!
//! This text is all that LLVM sees of an entry, and it is also the key to the cache. So it is written in a form
//! that an edit to another kernel leaves alone:
//!
//! | In the crate's IR | In an entry's |
//! |---|---|
//! | Private names hold hashes and counters | They are numbered in order of first use |
//! | Attributes and metadata are numbered across the crate | So are these |
//! | An `asm!` has its position in the source | It has none |
//! | A panic's location holds a line number | It is declared with no value: see [`Locations`] |

mod parse;

use parse::{Item, Piece};
use std::collections::HashMap;

/// How the name of a hidden location starts.
pub const HIDDEN_LOCATION: &str = "warpwright_location_";

/// What to do with the values of `core::panic::Location`.
///
/// A panic is a `trap`, which reads no location. Hiding them lets code move to other lines without being compiled
/// again. If an entry does read one, [`HIDDEN_LOCATION`] is left in its optimised IR, and it must have them kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Locations {
    Hidden,
    Kept,
}

/// The IR of a crate.
pub struct CrateIr<'a> {
    items: Vec<Item<'a>>,
    /// The items that every module has, such as the target's description.
    common: Vec<usize>,
    indices: HashMap<&'a str, usize>,
}

impl<'a> CrateIr<'a> {
    pub fn parse(ir: &'a str) -> Self {
        let items = parse::items(ir);
        let is_common = |&index: &usize| items[index].name.is_none_or(|name| name == "@llvm.used");
        let common = (0..items.len()).filter(is_common).collect();
        let indices =
            items.iter().enumerate().filter_map(|(index, item)| Some((item.name?, index)));
        Self { indices: indices.collect(), common, items }
    }

    /// A complete module that holds `entry`, which must be a function of the crate.
    pub fn extract(&self, entry: &str, locations: Locations) -> String {
        let is_hidden =
            |index: usize| locations == Locations::Hidden && is_location(&self.items[index]);
        let mut used = self.used_by(self.indices[format!("@{entry}").as_str()], is_hidden);
        let mut names = vec![String::new(); self.items.len()];
        for (number, &index) in used.iter().enumerate() {
            names[index] = match is_hidden(index) {
                true => format!("@{HIDDEN_LOCATION}{number}"),
                false => stable_name(&self.items[index], number),
            };
        }
        used.sort_by_key(|&index| place(&self.items[index], index));

        let mut module = String::new();
        for index in used {
            if is_hidden(index) {
                module.extend([&names[index], " = external constant [24 x i8], align 8\n"]);
                continue;
            }
            module.extend(self.items[index].pieces.iter().map(|piece| match *piece {
                Piece::Text(text) => text,
                Piece::Name(index) => &names[index],
            }));
        }
        module
    }

    /// The items that `entry` needs, in the order that a breadth-first search meets them.
    fn used_by(&self, entry: usize, is_hidden: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut used = [&self.common[..], &[entry]].concat();
        let mut is_used = vec![false; self.items.len()];
        used.iter().for_each(|&index| is_used[index] = true);
        let mut visited = 0;
        while let Some(&user) = used.get(visited) {
            visited += 1;
            if is_hidden(user) {
                continue;
            }
            for piece in &self.items[user].pieces {
                if let Piece::Name(index) = *piece
                    && !std::mem::replace(&mut is_used[index], true)
                {
                    used.push(index);
                }
            }
        }
        used
    }
}

/// The parts of a module, in order. Within a part with no index, items are in order of first use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Target,
    /// LLVM must read a type before its uses.
    Types,
    /// These keep the crate's order, which is their layout in shared memory.
    SharedVariable {
        index: usize,
    },
    /// These keep the crate's order too, since it sways LLVM's choices as it inlines them.
    Function {
        index: usize,
    },
    Rest,
}

fn place(item: &Item, index: usize) -> Place {
    match item.text.as_bytes() {
        [b'%', ..] => Place::Types,
        [b'@', ..] if item.text.contains(" addrspace(3) global ") => {
            Place::SharedVariable { index }
        }
        _ if item.text.starts_with("target ") => Place::Target,
        _ if item.text.starts_with("define ") => Place::Function { index },
        _ => Place::Rest,
    }
}

/// The name of the item that was the `number`th to be used. A name that means something outside the module stays.
fn stable_name(item: &Item, number: usize) -> String {
    let name = item.name.unwrap_or_default();
    let linkage =
        item.text.strip_prefix("define ").or_else(|| item.text[name.len()..].strip_prefix(" = "));
    let is_private =
        linkage.is_some_and(|text| text.starts_with("internal ") || text.starts_with("private "));
    match name.chars().next() {
        Some(sigil @ ('#' | '!')) => format!("{sigil}{number}"),
        Some('@') if is_private => format!("@private.{number}"),
        _ => name.to_owned(),
    }
}

/// Whether `item` has the layout of a location: a pointer to a file's name, then its length, a line and a column.
fn is_location(item: &Item) -> bool {
    let value = &item.text[item.name.map_or(0, str::len)..];
    value.starts_with(" = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @")
        && value.ends_with(", align 8\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRATE: &str = r#"; ModuleID = 'k.HASH'
source_filename = "k.HASH"
target triple = "nvptx64-nvidia-cuda"

%"Pair<u8>" = type { i8, %Inner }
%Inner = type { i8 }
@file_HASH = private unnamed_addr constant [9 x i8] c"a;@b !1.\00", align 1
@at_HASH = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @file_HASH, [16 x i8] c"LINE" }>, align 8
@slot.1 = internal addrspace(3) global [4 x i8] undef, align 4
@slot.0 = internal addrspace(3) global [8 x i8] undef, align 4

; a comment
define ptx_kernel void @a() #1 {
start:                ; preds = HASH
  %pair = alloca %"Pair<u8>"
  call void @"helper HASH"(ptr @at_HASH, ptr addrspace(3) @slot.0, ptr addrspace(3) @slot.1)
  ret void
}

define internal void @"helper HASH"(ptr %p, ptr addrspace(3) %q, ptr addrspace(3) %r) #1 {
  %x = load i8, ptr %p, !range !1
  call void asm "exit; // @b", ""(), !srcloc !2
  call void @llvm.trap()
  ret void
}

define ptx_kernel void @b() #0 {
  ret void
}

declare void @llvm.trap()
attributes #0 = { cold }
attributes #1 = { nounwind }
!llvm.ident = !{!0}
!0 = !{!"rustc"}
!1 = !{i8 0, i8 2}
!2 = !{i64 LINE}
"#;

    fn extract(ir: &str, locations: Locations) -> String {
        CrateIr::parse(ir).extract("a", locations)
    }

    #[test]
    fn a_module_holds_what_its_entry_uses_and_no_more() {
        let module = extract(CRATE, Locations::Kept);
        assert!(module.starts_with("target triple"), "{module}");
        let used = [
            "%Inner = type",
            "declare void @llvm.trap",
            "i8 0, i8 2",
            "nounwind",
            "!\"rustc\"",
            "LINE",
        ];
        for expected in used.into_iter().chain([r#"c"a;@b !1.\00""#, "\"exit; // @b\", \"\"()\n"]) {
            assert!(module.contains(expected), "no `{expected}` in {module}");
        }
        for unexpected in ["@b()", "cold", "HASH", "srcloc"] {
            assert!(!module.contains(unexpected), "`{unexpected}` is in {module}");
        }
        assert!(module.find("[4 x i8]").unwrap() < module.find("[8 x i8]").unwrap(), "{module}");
    }

    #[test]
    fn only_edits_to_what_an_entry_uses_change_its_module() {
        let changes = |from, to| {
            assert!(CRATE.contains(from));
            extract(&CRATE.replace(from, to), Locations::Hidden)
                != extract(CRATE, Locations::Hidden)
        };
        for (from, to) in
            [("HASH", "OTHER"), ("LINE", "MOVED"), ("#1", "#7"), ("!1", "!8"), ("cold", "hot")]
        {
            assert!(!changes(from, to), "{from}");
        }
        for (from, to) in [
            ("load i8", "load i16"),
            ("nounwind", "cold"),
            ("i8 2", "i8 3"),
            ("{ i8 }", "{ i16 }"),
            ("[4 x", "[5 x"),
        ] {
            assert!(changes(from, to), "{from}");
        }
    }
}
