//! Arrow's C data interface, in the capsules that Python's libraries exchange.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader, make_array};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::ffi::CStr;

const STREAM: &CStr = c"arrow_array_stream";

/// The schema and all batches of an object that has `__arrow_c_stream__`.
pub fn import_batches(object: &Bound<PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    // SAFETY: a capsule of this name holds such a struct, which its consumer moves out.
    let stream = unsafe {
        FFI_ArrowArrayStream::from_raw(capsule.pointer_checked(Some(STREAM))?.cast().as_ptr())
    };
    let reader = RecordBatchStreamReader::try_new(stream).map_err(refuse)?;
    Ok((reader.schema(), reader.collect::<Result<_, _>>().map_err(refuse)?))
}

/// The array of an object that has `__arrow_c_array__`, as a column of this `name`.
pub fn import_array(name: &str, object: &Bound<PyAny>) -> PyResult<RecordBatch> {
    let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
        object.call_method0("__arrow_c_array__")?.extract()?;
    let (schema_address, array_address) = (
        schema.pointer_checked(Some(c"arrow_schema"))?,
        array.pointer_checked(Some(c"arrow_array"))?,
    );
    // SAFETY: capsules of these names hold such structs, and the schema describes the array. The array is moved out, and
    // the schema's capsule outlives its use.
    let (imported, is_ordered) = unsafe {
        let schema = schema_address.cast::<FFI_ArrowSchema>().as_ref();
        let array = FFI_ArrowArray::from_raw(array_address.cast().as_ptr());
        (from_ffi(array, schema), schema.dictionary_ordered())
    };
    let mut data = imported.map_err(refuse)?;
    data.align_buffers();
    let field = Field::new(name, data.data_type().clone(), true).with_dict_is_ordered(is_ordered);
    RecordBatch::try_new(Schema::new(vec![field]).into(), vec![make_array(data)]).map_err(refuse)
}

/// What `__arrow_c_stream__` gives for one batch.
pub fn export_batch(py: Python<'_>, batch: RecordBatch) -> PyResult<Bound<'_, PyCapsule>> {
    let schema = batch.schema();
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema))),
        STREAM,
    )
}

fn refuse(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("cannot read this Arrow data: {error}"))
}
