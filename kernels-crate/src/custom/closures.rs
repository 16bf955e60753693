//! Operators that are written as closures.

/// Turns a closure into an [operator](crate::custom), and [instantiates](crate::instantiate) it.
///
/// A real closure has a type with no name and a layout that is not fixed, so no PTX could be matched to it. This one
/// declares its captures in brackets. They become the arguments of `Name::new`, and must be `bytemuck::Pod`.
///
/// ```
/// use warpwright_kernels::operator;
///
/// operator!(pub Scale = map [factor: f32] |level: u8| -> f32 { factor * f32::from(level) });
/// operator!(pub Above = select [limit: f32] |x: f32| x > limit);
/// operator!(pub AnyBits = reduce [] from 0, |a: u32, b: u32| a | b);
/// operator!(pub Peak = scan [] from f32::MIN, |a: f32, b: f32| a.max(b));
///
/// let halve = Scale::new(0.5);
/// # assert_eq!(warpwright_kernels::custom::Map::apply(halve, 3), 1.5);
/// ```
///
/// | Kind | The closure | Used by |
/// |---|---|---|
/// | `map` | Takes an element of each of up to eight inputs, and names its result's type | `map_with` |
/// | `select` | Says whether to keep an element | `select_with` |
/// | `compare` | Says whether the first of two elements must come before the second | `sort_by`, `merge_by` |
/// | `reduce` | Combines two totals, which have the elements' type. It must be associative, and `from` gives its identity | `reduce_with` |
/// | `scan` | As for `reduce` | The scans, and `reduce_with` |
#[macro_export]
macro_rules! operator {
    ($(#[$attribute:meta])* $visibility:vis $name:ident = $kind:ident [$($capture:ident: $ty:ty),* $(,)?] $($closure:tt)+) => {
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        // Plain data may have no padding.
        #[repr(C, packed)]
        $visibility struct $name {
            $($capture: $ty),*
        }

        // SAFETY: its fields are all `Zeroable`.
        unsafe impl $crate::custom::closures::Zeroable for $name where $($ty: $crate::custom::closures::Zeroable),* {}
        // SAFETY: its fields are all `Pod`, and are packed.
        unsafe impl $crate::custom::closures::Pod for $name where $($ty: $crate::custom::closures::Pod),* {}

        impl $name {
            /// The operator with these captures.
            #[allow(clippy::new_without_default)]
            pub const fn new($($capture: $ty),*) -> Self {
                Self { $($capture),* }
            }
        }

        $crate::operator!(@$kind $name { $($capture),* } $($closure)+);
    };
    (@map $name:ident $captures:tt |$($input:ident: $ty:ty),+| -> $output:ty $body:block) => {
        // With one input, the parentheses are only parentheses.
        #[allow(unused_parens, unused_variables)]
        const _: () = {
            impl $crate::custom::Map<($($ty),+)> for $name {
                type Output = $output;

                fn apply(self, ($($input),+): ($($ty),+)) -> $output {
                    let Self $captures = self;
                    $body
                }
            }

            $crate::instantiate!(map: $name, ($($ty),+));
        };
    };
    (@select $name:ident $captures:tt |$input:ident: $ty:ty| $body:expr) => {
        #[allow(unused_variables)]
        impl $crate::custom::Select<$ty> for $name {
            fn keeps(self, $input: $ty) -> bool {
                let Self $captures = self;
                $body
            }
        }

        $crate::instantiate!(select: $name, $ty);
    };
    (@compare $name:ident $captures:tt |$a:ident: $ty:ty, $b:ident: $same:ty| $body:expr) => {
        #[allow(unused_variables)]
        impl $crate::custom::Compare<$ty> for $name {
            #[inline(always)]
            fn precedes(self, $a: $ty, $b: $same) -> bool {
                let Self $captures = self;
                $body
            }
        }

        $crate::instantiate!(compare: $name, $ty);
    };
    (@reduce $name:ident $captures:tt from $identity:expr, |$earlier:ident: $ty:ty, $later:ident: $same:ty| $body:expr) => {
        #[allow(unused_variables)]
        impl $crate::custom::Reduce<$ty> for $name {
            type Total = $ty;

            fn identity(self) -> $ty {
                let Self $captures = self;
                $identity
            }

            fn lift(self, element: $ty) -> $ty {
                element
            }

            fn combine(self, $earlier: $ty, $later: $same) -> $ty {
                let Self $captures = self;
                $body
            }
        }

        $crate::instantiate!(reduce: $name, $ty);
    };
    (@scan $name:ident $captures:tt from $identity:expr, |$earlier:ident: $ty:ty, $later:ident: $same:ty| $body:expr) => {
        $crate::operator!(@reduce $name $captures from $identity, |$earlier: $ty, $later: $same| $body);

        impl $crate::custom::Scan<$ty> for $name {
            type Output = $ty;

            fn lower(self, total: $ty) -> $ty {
                total
            }
        }

        $crate::instantiate!(scan: $name, $ty);
    };
}

pub use bytemuck::{Pod, Zeroable};
