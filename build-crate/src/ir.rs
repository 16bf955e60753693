//! Step 2: edits to rustc's unoptimised IR, for what Rust has no way to say.
//!
//! | Edit | What LLVM would do without it |
//! |---|---|
//! | Shared storage goes in address space 3, undefined | Keep a shared value in each thread's register |
//! | Every function is `convergent` | Copy a helper's barrier into both arms of a branch |
//! | `noalias` is dropped | Carry a `&mut` parameter's value across a barrier |
//! | Asynchronous copies get their address spaces | Have no way to be called |
//! | A pointer from a struct is marked as global | Use the slower instructions for any address |
//! | Constants go in address space 4 | Read them as global memory |
//! | `ptx_asm!` is `convergent` | Move a warp's instruction into a branch |
//! | A `#[grid_constant]` becomes a `byval` parameter | Copy it to local memory to index it |
//! | Entries get their launch bounds | Let ptxas use up to 255 registers |
//! | An entry takes the name of the static that points to it | Keep a generic function to itself, under a hash |

use crate::Error;
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::sync::LazyLock;

/// The edited module.
#[derive(Default)]
pub struct Edited {
    pub text: String,
    /// The names of each kernel's entries, in order.
    pub entries: BTreeMap<String, Vec<String>>,
    /// What the marker of each entry says.
    pub markers: HashMap<String, Marker>,
}

/// What `#[kernel]` tells of an entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker {
    /// The least dynamic shared memory that it is launched with.
    pub dynamic_bytes: usize,
    pub fingerprint: u64,
}

macro_rules! patterns {
    ($($name:ident = $pattern:literal;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());)*
    };
}

patterns! {
    INSTANCE = r#"(?m)^@warpwright\.instance\.(\w+) = .*? ptr (@[\w.$]+|@"[^"]+"), \[8 x i8\] (?:c"([^"]*)"|zeroinitializer).*\n"#;
    ENTRY = r#"^define [\w ]*ptx_kernel void (@[\w.$]+|@"[^"]+")\("#;
    ENTRY_MARKER = r"(?m)^ *call void @warpwright\.entry\.(\w+)\(i32 noundef (\d+), i32 noundef (\d+), i32 noundef (\d+), i64 noundef (-?\d+)\).*\n";
    GRID_CONSTANT = r"ptr [a-z ]*align (\d+) (?:captures\([^)]*\) )?dereferenceable\((\d+)\) %__grid_constant";
    SLOT_MARKER = r"call noundef ptr @warpwright\.shared\(i64 noundef (\d+), i64 noundef (\d+)\).*";
    ATTRIBUTES = r"(?m) (#\d+)((?: .*)? \{)$";
    VARIABLE = r"(?m)^(@\S+) = (?:\w+ )*global (.*)\n";
    SHARED_STATIC = r#"^\[32 x i8\] c"warpwright\.share((?:\\\\|\\\w\w|[^\\]){16})""#;
    BARRIERS = r#"^\[(\d+) x i8\] c"(?:ww\.mbarr)+""#;
    STRING_BYTE = r"\\\\|\\(\w\w)|.";
    COPY = r"(?m)^declare void @warpwright\.copy\.(\w+)\.(\d+)\(.*$";
    DYNAMIC = r"(?m)^declare .*@warpwright\.dynamic\(.*$";
    ALIGN = r"(?m)^declare .*@warpwright\.align\(.*$";
    TEXT = r"<warpwright\.text (\d+)>";
    GLOBAL = r"(?m)^declare .*@warpwright\.global\(.*$";
    CONVERGENT_ASM = r#"(convergent \*/".*), !srcloc"#;
    WIDE_COPY = r"(?:tail )?call void @llvm\.mem(?:cpy|move)\S*\((ptr(?: addrspace\(\d\))?) [^,%]*align 16 [^,%]*(%[\w.]+), (ptr(?: addrspace\(\d\))?) [^,%]*align 16 [^,%]*(%[\w.]+), i\d+ 16, i1 false\).*";
    WIDE_SHIFT = r"(%[\w.]+) = (?:shl|lshr)[a-z ]* i64 [^,]+, %";
    CHOICE_OF_ZERO = r"%[\w.]+ = select i1 [^,]+, i64 (?:(%[\w.]+), i64 0|0, i64 (%[\w.]+))\b.*";
    SYMBOL = r"@[\w.$]+";
}

/// How `#[constant]` starts the name of its static.
pub const CONSTANT: &str = "warpwright_constant_";

const DEFINE_COPY: &str = "\
declare void @llvm.nvvm.cp.async.${1}.shared.global.${2}(ptr addrspace(3), ptr addrspace(1))
define internal void @warpwright.copy.${1}.${2}(ptr %to, ptr %from) alwaysinline {
  %shared = addrspacecast ptr %to to ptr addrspace(3)
  %global = addrspacecast ptr %from to ptr addrspace(1)
  call void @llvm.nvvm.cp.async.${1}.shared.global.${2}(ptr addrspace(3) %shared, ptr addrspace(1) %global)
  ret void
}";

/// Shared memory with no size is the launch's. PTX allows no dots in its name.
const DEFINE_DYNAMIC: &str = "\
@dynamic_shared = external addrspace(3) global [0 x i8], align ALIGNMENT
define internal ptr @warpwright.dynamic() alwaysinline {
  ret ptr addrspacecast (ptr addrspace(3) @dynamic_shared to ptr)
}";

const DEFINE_ALIGN: &str = "define internal void @warpwright.align() alwaysinline {\n  ret void\n}";

/// LLVM traces a pointer back to the cast, and then uses the instructions for global memory. The way there leads
/// through an integer, since two casts in a row would cancel. Without the assumption LLVM would test the pointer for
/// null, `freeze` it for that test, and lose its trace there.
const DEFINE_GLOBAL: &str = "\
define internal ptr @warpwright.global(ptr %pointer) alwaysinline {
  %address = ptrtoint ptr %pointer to i64
  %global = inttoptr i64 %address to ptr addrspace(1)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  call void @llvm.assume(i1 true) [\"nonnull\"(ptr %generic), \"noundef\"(ptr %generic)]
  ret ptr %generic
}";

pub fn edit(ir: &str) -> Result<Edited, Error> {
    let mut edited = Edited { text: String::with_capacity(ir.len()), ..Edited::default() };
    // Declared in order of their demangled names, since mangled ones hash the crate's folder.
    let mut slots = BTreeMap::new();
    let (instances, ir) = (instances(ir)?, INSTANCE.replace_all(ir, ""));
    let mut rest = &*ir;
    while let Some((before, function)) = next_function(rest) {
        rest = &rest[before.len() + function.len()..];
        edited.text.push_str(before);
        let mut function = function.replace(" noalias ", " ");
        let mut attributes = String::from("$1 convergent");

        if let Some(entry) = ENTRY.captures(&function) {
            let marker = ENTRY_MARKER.captures(&function).ok_or_else(|| {
                Error::Unsupported(format!("entry `{}` was not made by `#[kernel]`", &entry[1]))
            })?;
            let Some(&Instance { name, place }) = instances.get(&entry[1]) else { continue };
            edited.entries.entry(marker[1].to_owned()).or_default().push(name.to_owned());
            let dynamic_bytes = marker[4].parse().unwrap_or(0);
            let fingerprint = marker[5].parse().map_or(0, i64::cast_unsigned) ^ place;
            edited.markers.insert(name.to_owned(), Marker { dynamic_bytes, fingerprint });
            for (name, bound) in [("maxntid", &marker[2]), ("minctasm", &marker[3])] {
                if bound != "0" {
                    write!(attributes, r#" "nvvm.{name}"="{bound}""#).unwrap();
                }
            }
            let renamed =
                function.replacen(&entry[0], &format!("define ptx_kernel void @{name}("), 1);
            function = pass_references_by_value(&renamed.replacen(&marker[0], "", 1));
        } else if let Some(marker) = SLOT_MARKER.captures(&function) {
            let name = format!("@warpwright.slot.{}", slots.len());
            let demangled = before.lines().rev().nth(1).unwrap_or_default();
            slots.insert((demangled, slots.len()), shared_global(&name, &marker[1], &marker[2]));
            function = function.replacen(&marker[0], &format!("addrspacecast {}", cast(&name)), 1);
            attributes = String::from("alwaysinline nounwind convergent");
        }
        edited.text.push_str(&ATTRIBUTES.replace(&function, format!(" {attributes}$2")));
    }
    edited.text.push_str(rest);
    edited.text.extend(slots.into_values());
    edited.text = move_statics(&COPY.replace_all(&edited.text, DEFINE_COPY))?;
    // `cuda_device` has these two alignments too.
    let alignment = if ALIGN.is_match(&edited.text) { "1024" } else { "128" };
    edited.text =
        DYNAMIC.replace(&edited.text, DEFINE_DYNAMIC.replace("ALIGNMENT", alignment)).into_owned();
    edited.text = ALIGN.replace(&edited.text, DEFINE_ALIGN).into_owned();
    edited.text = TEXT.replace_all(&edited.text, pasted_text).into_owned();
    edited.text = GLOBAL.replace(&edited.text, DEFINE_GLOBAL).into_owned();
    edited.text = CONVERGENT_ASM.replace_all(&edited.text, "$1 convergent, !srcloc").into_owned();
    edited.entries.values_mut().for_each(|entries| entries.sort());
    Ok(edited)
}

/// What the static that points to an entry tells of it.
struct Instance<'a> {
    name: &'a str,
    /// The hash of the place where it is named.
    place: u64,
}

/// Each instance, by the symbol that rustc gave its function.
fn instances(ir: &str) -> Result<HashMap<&str, Instance<'_>>, Error> {
    let mut instances = HashMap::new();
    for found in INSTANCE.captures_iter(ir) {
        let [name, symbol, place] =
            [1, 2, 3].map(|i| found.get(i).map_or("", |part| part.as_str()));
        let instance = Instance { name, place: little_endian(&string_bytes(place)) };
        if let Some(Instance { name: other, .. }) = instances.insert(symbol, instance) {
            return Err(Error::Unsupported(format!(
                "`{name}` and `{other}` are one instance. Name it just once"
            )));
        }
    }
    Ok(instances)
}

/// The text that a `C` operand of `ptx_asm!` stands for, as LLVM writes it in a string.
fn pasted_text(operand: &Captures) -> String {
    let bytes = operand[1].parse().unwrap_or(0u128).to_le_bytes();
    let escape = |&byte: &u8| if byte == b'$' { "$$".to_owned() } else { format!("\\{byte:02X}") };
    bytes.iter().take_while(|&&byte| byte != 0).map(escape).collect()
}

/// Makes each `#[grid_constant]` among an entry's parameters the value that it refers to, in the launch's constant memory.
fn pass_references_by_value(entry: &str) -> String {
    let (header, body) = entry.split_once('\n').unwrap_or((entry, ""));
    format!(
        "{}\n{body}",
        GRID_CONSTANT.replace_all(header, "ptr byval([$2 x i8]) align $1 %__grid_constant")
    )
}

/// An edit to optimised IR. From `if n < 64 { x << n } else { 0 }`, `llc` drops the test, since the GPU's shift gives 0
/// by itself. But that shift takes only the low half of a 64-bit `n`. A `freeze` hides the pattern.
pub fn keep_shift_tests(ir: &str) -> Cow<'_, str> {
    let shifts: HashSet<_> =
        WIDE_SHIFT.captures_iter(ir).map(|shift| shift.extract::<1>().1[0]).collect();
    CHOICE_OF_ZERO.replace_all(ir, |choice: &Captures| {
        let (line, [value]) = choice.extract();
        if !shifts.contains(value) {
            return line.to_owned();
        }
        let frozen = format!("%shift.{}", choice.get(0).map_or(0, |all| all.start()));
        let (test, sides) = line.split_once(", ").unwrap_or_default();
        format!("{frozen} = freeze i64 {value}\n  {test}, {}", sides.replacen(value, &frozen, 1))
    })
}

/// An edit to optimised IR: `llc` would make an aligned copy of 16 bytes two accesses of 8.
pub fn widen_copies(ir: &str) -> Cow<'_, str> {
    WIDE_COPY.replace_all(ir, |copy: &Captures| {
        let (value, (_, [to_type, to, from_type, from])) = (copy.get(0).map_or(0, |all| all.start()), copy.extract());
        format!("%copy.{value} = load <4 x i32>, {from_type} {from}, align 16\n  store <4 x i32> %copy.{value}, {to_type} {to}, align 16")
    })
}

/// The text before the next function definition, and that definition.
fn next_function(ir: &str) -> Option<(&str, &str)> {
    let (before, from) = ir.split_at(ir.find("\ndefine ")? + 1);
    Some((before, &from[..from.find("\n}\n")? + 3]))
}

fn shared_global(
    name: &str,
    size: impl std::fmt::Display,
    align: impl std::fmt::Display,
) -> String {
    format!("{name} = internal addrspace(3) global [{size} x i8] undef, align {align}\n")
}

/// Rust code sees a generic pointer. LLVM traces it back, and uses the shared-memory instructions.
fn cast(shared_global: &str) -> String {
    format!("ptr addrspace(3) {shared_global} to ptr")
}

/// Replaces each `SharedArray` or `Barrier` static with the shared storage that its value describes, and moves each
/// constant to constant memory.
fn move_statics(ir: &str) -> Result<String, Error> {
    let (mut replacements, mut globals) = (HashMap::new(), String::new());
    for variable in VARIABLE.captures_iter(ir) {
        let (symbol, value) = (&variable[1], &variable[2]);
        if symbol[1..].starts_with(CONSTANT) {
            // With this linkage it keeps its name, and is dropped from the modules that do not read it.
            writeln!(
                globals,
                "{symbol} = linkonce addrspace(4) externally_initialized global {value}"
            )
            .unwrap();
            replacements.insert(
                symbol.to_owned(),
                format!("addrspacecast (ptr addrspace(4) {symbol} to ptr)"),
            );
            continue;
        }
        let (size, align) = shared_layout(value).ok_or_else(|| {
            Error::Unsupported(format!(
                "the only mutable statics that a kernel can use are a `SharedArray` and a `Barrier`; found {symbol}"
            ))
        })?;
        let name = format!("@warpwright.static.{}", replacements.len());
        globals.push_str(&shared_global(&name, size, align));
        replacements.insert(variable[1].to_owned(), format!("addrspacecast ({})", cast(&name)));
    }
    let ir = VARIABLE.replace_all(ir, "");
    let replace = |symbol: &Captures| {
        replacements.get(&symbol[0]).cloned().unwrap_or_else(|| symbol[0].to_owned())
    };
    Ok(SYMBOL.replace_all(&ir, replace).into_owned() + &globals)
}

/// The size and the alignment of the shared storage that a static with this `value` stands for.
fn shared_layout(value: &str) -> Option<(u64, u64)> {
    if let Some(barriers) = BARRIERS.captures(value) {
        return Some((barriers[1].parse().ok()?, 8));
    }
    let bytes = string_bytes(&SHARED_STATIC.captures(value)?[1]);
    Some((little_endian(&bytes[..8]), little_endian(&bytes[8..])))
}

/// The bytes that LLVM writes as `text`, between the quotes of a string.
fn string_bytes(text: &str) -> Vec<u8> {
    let unescape = |byte: Captures| {
        let hex = byte.get(1).and_then(|hex| u8::from_str_radix(hex.as_str(), 16).ok());
        hex.unwrap_or(byte[0].as_bytes()[0])
    };
    STRING_BYTE.captures_iter(text).map(unescape).collect()
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"
@TILE = internal global [32 x i8] c"warpwright.share\\\01\00\00\00\00\00\00 \00\00\00\00\00\00\00", align 8
@warpwright.instance.scale_f32 = constant <{ ptr, [8 x i8] }> <{ ptr @"_ZN5scale$LT$E", [8 x i8] c"\03\00\00\00\00\00\00\00" }>, align 8

define internal ptx_kernel void @"_ZN5scale$LT$E"(ptr noalias noundef %p) unnamed_addr #2 {
start:
  call void @warpwright.entry.scale(i32 noundef 256, i32 noundef 0, i32 noundef 64, i64 noundef -1) #27
  store i8 1, ptr @TILE
  %slot = call ptr @TILE_slot()
  ret void
}

; slot::<Site, [f32; 32]>
; Function Attrs: noinline nounwind
define internal noundef ptr @TILE_slot() unnamed_addr #4 {
start:
  %_1 = call noundef ptr @warpwright.shared(i64 noundef 128, i64 noundef 4) #27
  ret ptr %_1
}
"#;

    #[test]
    fn entries_get_bounds_and_lose_their_markers() {
        let Edited { text, entries, markers } = edit(MODULE).unwrap();
        assert_eq!(markers["scale_f32"], Marker { dynamic_bytes: 64, fingerprint: u64::MAX ^ 3 });
        assert_eq!(entries, [("scale".to_owned(), vec!["scale_f32".to_owned()])].into());
        let header =
            r#"@scale_f32(ptr noundef %p) unnamed_addr #2 convergent "nvvm.maxntid"="256" {"#;
        assert!(text.contains(header) && !text.contains("warpwright.entry"), "{text}");
    }

    #[test]
    fn an_instance_has_only_one_name() {
        let twice = format!(
            "{MODULE}@warpwright.instance.scale_Real = constant <{{ ptr, [8 x i8] }}> <{{ ptr @\"_ZN5scale$LT$E\", [8 x i8] zeroinitializer }}>, align 8\n"
        );
        assert!(edit(&twice).err().unwrap().to_string().contains("`scale_Real` and `scale_f32`"));
    }

    #[test]
    fn only_an_entrys_grid_constants_are_passed_by_value() {
        let reference =
            "ptr noundef readonly align 8 captures(address, read_provenance) dereferenceable(48)";
        // A closure that captures one reference is passed as that reference.
        let entry = |constant| {
            format!(
                "define void @k({reference} %closure, {constant} %__grid_constant_p) {{\n  call void @f({reference} %__grid_constant_p)\n}}\n"
            )
        };
        assert_eq!(
            pass_references_by_value(&entry(reference)),
            entry("ptr byval([48 x i8]) align 8")
        );
    }

    #[test]
    fn both_kinds_of_shared_memory_move_to_address_space_3() {
        let text = edit(MODULE).unwrap().text;
        for expected in [
            "@warpwright.static.0 = internal addrspace(3) global [348 x i8] undef, align 32",
            "store i8 1, ptr addrspacecast (ptr addrspace(3) @warpwright.static.0 to ptr)",
            "@warpwright.slot.0 = internal addrspace(3) global [128 x i8] undef, align 4",
            "%_1 = addrspacecast ptr addrspace(3) @warpwright.slot.0 to ptr",
            "@TILE_slot() unnamed_addr alwaysinline nounwind convergent {",
        ] {
            assert!(text.contains(expected), "no `{expected}` in {text}");
        }
    }

    #[test]
    fn constants_move_to_address_space_4_and_assembly_is_convergent() {
        let module = r#"@warpwright_constant_a_B = global [4 x i8] zeroinitializer, align 4
  call void asm "op /* ${0} convergent */", "l"(ptr @warpwright_constant_a_B) #1, !srcloc !2
"#;
        let text = edit(module).unwrap().text;
        assert!(
            text.contains("addrspace(4) @warpwright_constant_a_B to ptr)) #1 convergent, !"),
            "{text}"
        );
        assert!(
            text.contains("_B = linkonce addrspace(4) externally_initialized global [4"),
            "{text}"
        );
    }

    #[test]
    fn only_aligned_copies_of_16_bytes_become_one_access() {
        let copy = |align, bytes| {
            format!(
                "call void @llvm.memmove.p1.p0.i64(ptr addrspace(1) noundef align 16 %1, ptr align {align} %2, i64 {bytes}, i1 false)"
            )
        };
        let wide = "%copy.0 = load <4 x i32>, ptr %2, align 16\n  store <4 x i32> %copy.0, ptr addrspace(1) %1, align 16";
        assert_eq!(widen_copies(&copy(16, 16)), wide);
        for other in [copy(4, 16), copy(16, 160)] {
            assert_eq!(widen_copies(&other), other);
        }
    }

    #[test]
    fn only_a_choice_between_a_shift_and_zero_is_frozen() {
        let ir = |shift: &str, sides: &str| {
            format!("%1 = {shift} i64 %a, %n\n  %2 = select i1 %12, {sides}\n")
        };
        for (sides, frozen) in
            [("i64 %1, i64 0", "i64 %shift.22, i64 0"), ("i64 0, i64 %1", "i64 0, i64 %shift.22")]
        {
            let expected = ir("shl", frozen).replace("%2 =", "%shift.22 = freeze i64 %1\n  %2 =");
            assert_eq!(keep_shift_tests(&ir("shl", sides)), expected);
            assert_eq!(keep_shift_tests(&ir("add", sides)), ir("add", sides));
        }
    }

    #[test]
    fn other_mutable_statics_are_refused() {
        let error = edit("@COUNT = internal global [4 x i8] zeroinitializer, align 4\n").err();
        assert!(error.unwrap().to_string().contains("@COUNT"));
    }
}
