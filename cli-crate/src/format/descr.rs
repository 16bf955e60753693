//! The `descr` of a .npy header: the type of the elements, in any spelling that `numpy.dtype` takes.

use super::literal::{self, Literal};
use super::{UnsupportedType, printable};
use crate::array::Dtype;
use warpwright::dynamic::{ElementType, Kind};

const ADVICE: &str = "Save it as bool, an integer type, float16, float32 or float64";

/// Each kind and size in bytes, with its other spellings. C's types have their sizes on 64-bit Linux.
const ALIASES: [(&str, &str); 19] = [
    ("b1", "? bool bool_"),
    ("u1", "B ubyte uint8"),
    ("u2", "H ushort uint16"),
    ("u4", "I uintc uint32"),
    ("u8", "L Q N P ulong ulonglong uintp uint uint64"),
    ("i1", "b byte int8"),
    ("i2", "h short int16"),
    ("i4", "i intc int32"),
    ("i8", "l q n p long longlong intp int int_ int64"),
    ("f2", "e half float16"),
    ("f4", "f single float32"),
    ("f8", "d double float float64"),
    ("f16", "g longdouble float128"),
    ("c8", "F csingle complex64"),
    ("c16", "D cdouble complex complex128"),
    ("c32", "G clongdouble complex256"),
    ("S", "a c T bytes bytes_ str str_ unicode"),
    ("O", "object object_"),
    ("V", "void"),
];

/// The type of the elements, and the order of their bytes.
pub struct Descr {
    pub dtype: Result<Dtype, UnsupportedType>,
    pub is_big_endian: bool,
}

impl Descr {
    /// `None` if `descr` does not have the form of a type at all.
    pub fn parse(descr: &Literal) -> Option<Self> {
        match descr {
            Literal::Text(text) => Some(Self::from_text(text)),
            Literal::List(_) => Some(Self::structured()),
            // The elements are arrays themselves. NumPy reads the file if each has one element.
            Literal::Tuple(parts) => match &parts[..] {
                [element, shape] if has_one_element(shape) => Self::parse(element),
                [_, _] => Some(Self::structured()),
                _ => None,
            },
            _ => None,
        }
    }

    /// The form is an optional byte order and an optional shape, in either order, and then a type.
    fn from_text(text: &str) -> Self {
        let is_order = |c: char| "<>=|".contains(c);
        let is_in_prefix = |c: char| is_order(c) || c.is_ascii_digit() || "(), ".contains(c);
        let (prefix, code) = text.split_at(text.find(|c| !is_in_prefix(c)).unwrap_or(text.len()));
        let shape = prefix.replace(is_order, "");
        let is_scalar = shape.is_empty()
            || literal::parse(&format!("({shape})")).is_ok_and(|shape| has_one_element(&shape));
        if !is_scalar || code.contains(',') {
            return Self::structured();
        }
        let dtype = element_type(code.trim_end()).map_err(|elements| unsupported(text, elements));
        Self { dtype, is_big_endian: prefix.contains('>') }
    }

    fn structured() -> Self {
        let explanation =
            format!("it is a structured array, which is not supported. Take one field. {ADVICE}");
        Self {
            dtype: Err(UnsupportedType { name: "structured".into(), explanation }),
            is_big_endian: false,
        }
    }
}

/// The `descr` of little-endian elements of `dtype`, if NumPy has that type.
pub fn spell(dtype: Dtype) -> Option<String> {
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let kind = match (dtype, dtype.element_type().kind()) {
        (Dtype::Bool, _) => 'b',
        (Dtype::Number(ElementType::Bf16), _) => return None,
        (_, Kind::Unsigned) => 'u',
        (_, Kind::Signed) => 'i',
        (_, Kind::Float) => 'f',
    };
    Some(format!("{order}{kind}{}", dtype.size()))
}

fn has_one_element(shape: &Literal) -> bool {
    match shape {
        Literal::Tuple(extents) | Literal::List(extents) => {
            extents.iter().all(|extent| *extent == Literal::Integer(1))
        }
        extent => *extent == Literal::Integer(1),
    }
}

/// What the elements of an unsupported type are.
enum Elements {
    /// NumPy saves the types that other packages add, bfloat16 among them, as raw bytes.
    TwoRawBytes,
    Called(&'static str),
}

/// The type that `code` spells, such as `f4`, `f` or `float32`.
fn element_type(code: &str) -> Result<Dtype, Elements> {
    let aliased = ALIASES.iter().find(|(_, aliases)| aliases.split(' ').any(|alias| alias == code));
    let code = aliased.map_or(code, |(code, _)| code);
    let (kind, size) = code.split_at_checked(1).unwrap_or_default();
    let size = size.trim_start().parse().ok();
    let kinds = [("u", Kind::Unsigned), ("i", Kind::Signed), ("f", Kind::Float)];
    let number = kinds.into_iter().find(|(letter, _)| *letter == kind);
    if let Some(number) =
        number.zip(size).and_then(|((_, kind), size)| ElementType::new(kind, size))
    {
        return Ok(number.into());
    }
    let elements = match (kind, size) {
        ("b", Some(1)) => return Ok(Dtype::Bool),
        _ if code == "bfloat16" => return Ok(ElementType::Bf16.into()),
        ("V", Some(2)) => return Err(Elements::TwoRawBytes),
        ("V", Some(1)) => "raw bytes, as NumPy saves 8-bit floats and narrower types",
        ("V", _) => "raw bytes",
        ("f", Some(1)) => "8-bit floats",
        ("f", Some(12 | 16)) => "long doubles",
        ("c", Some(_)) => "complex numbers",
        ("S" | "U", _) | ("a", Some(_)) => "strings",
        ("M" | "m", _) => "dates or durations",
        _ if code.starts_with("datetime64") || code.starts_with("timedelta64") => {
            "dates or durations"
        }
        ("O", _) => "pickled objects",
        _ => "elements of an unknown type",
    };
    Err(Elements::Called(elements))
}

fn unsupported(descr: &str, elements: Elements) -> UnsupportedType {
    let descr = printable(descr);
    let (elements, advice) = match elements {
        Elements::Called(elements) => (elements, ADVICE),
        Elements::TwoRawBytes => (
            "raw pairs of bytes, as NumPy saves bfloat16",
            "If it is bfloat16, load it with `np.load(FILE).view(ml_dtypes.bfloat16)`. Then save it \
             as float32, or as it is in a .safetensors file",
        ),
    };
    let explanation =
        format!("it holds {elements} (dtype {descr}), which are not supported. {advice}");
    UnsupportedType { name: format!("{descr} ({elements})"), explanation }
}
