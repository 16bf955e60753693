//! Compiles the kernels of some families of operations ahead of their first calls.

use crate::operations::total_type;
use crate::value::{as_float, is_float, promote};
use crate::{DataType, ErrorKind, Location, Result};
use warpwright::Gpu;
use warpwright::dynamic::{ElementType, Family};

/// [`Gpu::preload`], for the families with these names and for all that their operations lean on. On the host it only
/// checks the names.
pub fn preload(location: Location, names: &[String], types: &[DataType]) -> Result<()> {
    let families = names.iter().map(|name| family_named(name)).collect::<Result<Vec<_>>>()?;
    let Location::Gpu(ordinal) = location else { return Ok(()) };
    let gpu = Gpu::new(ordinal)?;
    // Any operation may cast an argument or a result, which it does with an expression.
    let with_expressions = [&families[..], &[Family::Expression]].concat();
    let element_types = Vec::from_iter(types.iter().map(|data_type| data_type.element_type()));
    gpu.preload(&with_expressions, &element_types)?;
    for &family in &families {
        for (helper, data_type) in types.iter().flat_map(|&given| helpers(family, given)) {
            gpu.preload(&[helper], &[data_type.element_type()])?;
        }
    }
    Ok(())
}

fn family_named(name: &str) -> Result<Family> {
    Family::ALL.iter().copied().find(|family| family.name() == name).ok_or_else(|| {
        let known = Vec::from_iter(Family::ALL.iter().map(|family| family.name())).join(", ");
        ErrorKind::Value.with(format!("`{name}` is not a family. The families are {known}"))
    })
}

/// The other primitives and types that the standard's rules bring into a family's operations on a `given` type.
fn helpers(family: Family, given: DataType) -> Vec<(Family, DataType)> {
    use Family::*;
    match family {
        Expression => vec![(Map, given)],
        Reduce => vec![(Reduce, total_type(given, None)), (Reduce, as_float(given))],
        Scan => vec![(Scan, total_type(given, None))],
        Softmax => vec![(Softmax, as_float(given))],
        Matmul if is_float(given) => vec![(Matmul, promote(given, ElementType::F32.into()))],
        // A product of integers is a sum of an expression, and a histogram may have to find its range.
        Matmul | Histogram => vec![(Reduce, given)],
        // Each NaN is counted and numbered.
        Unique if is_float(given) => {
            vec![(Search, given), (Reduce, DataType::Bool), (Scan, DataType::Bool)]
        }
        Unique => vec![(Search, given)],
        Expansion => vec![(Reduce, ElementType::F64.into())],
        Search => vec![(Index, given)],
        _ => Vec::new(),
    }
}
