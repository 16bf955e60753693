//! The functions that the library exports. Every argument is an integer or a pointer, and is taken
//! as a `usize`; [`small`] gives one that has only 32 bits.

#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::order::FROM_POOL;
use crate::{Call, Driver, stand_in_state};
use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

const INJECTED: u32 = 999;
const CONTEXT: usize = 0xC0;

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

fn small(argument: usize) -> u32 {
    argument as u32
}

fn put<T>(pointer: usize, value: T) {
    // SAFETY: the driver's caller gives a pointer that has room.
    unsafe { with_exposed_provenance_mut::<T>(pointer).write_unaligned(value) }
}

fn get<T>(pointer: usize) -> T {
    // SAFETY: the driver's caller gives a pointer to such a value.
    unsafe { with_exposed_provenance::<T>(pointer).read_unaligned() }
}

fn put_text(pointer: usize, text: &str) {
    text.bytes().chain([0]).enumerate().for_each(|(i, byte)| put(pointer + i, byte));
}

fn get_text(pointer: usize) -> String {
    // SAFETY: the driver's caller gives a C string.
    unsafe { CStr::from_ptr(with_exposed_provenance(pointer)) }.to_string_lossy().into()
}

fn call(
    name: &'static str,
    arguments: Vec<usize>,
    body: impl FnOnce(&mut Driver) -> Result<(), u32>,
) -> u32 {
    let driver = &mut *stand_in_state().lock().unwrap();
    let fails = driver.fail_at == Some(driver.calls.len());
    driver.calls.push(Call { name, arguments });
    let needs_context = ["cuMem", "cuStream", "cuEvent", "cuLibraryGet", "cuModule", "cuLaunch"];
    let is_about_a_pool = name.starts_with("cuMemPool");
    if needs_context.iter().any(|prefix| name.starts_with(prefix))
        && !is_about_a_pool
        && CURRENT.get() != CONTEXT
    {
        driver.faults.push(format!("{name} is called with no context"));
    }
    if fails { INJECTED } else { body(driver).err().unwrap_or(0) }
}

macro_rules! functions {
    ($driver:ident: $($name:ident($($argument:ident),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables)]
        extern "system" fn $name($($argument: usize),*) -> u32 {
            call(stringify!($name), vec![$($argument),*], |$driver| {
                $body;
                Ok(())
            })
        }
    )*};
}

#[unsafe(no_mangle)]
extern "system" fn cuGetErrorString(_code: u32, text: usize) -> u32 {
    put(text, c"as the stand-in was told".as_ptr());
    0
}

functions! { driver:
    cuDriverGetVersion(version) { put(version, driver.machine.version) }
    cuInit(flags) {
        if driver.machine.init_code != 0 {
            return Err(driver.machine.init_code);
        }
    }
    cuDeviceGetCount(count) { put(count, driver.machine.gpus) }
    cuDeviceGet(device, ordinal) { put(device, small(ordinal)) }
    cuDeviceGetName(name, len, device) { put_text(name, "Stand-in GPU") }
    cuDeviceTotalMem_v2(bytes, device) { put(bytes, driver.machine.memory_bytes) }
    cuDeviceGetAttribute(value, attribute, device) {
        let machine = &driver.machine;
        put(value, match small(attribute) {
            16 => machine.multiprocessors,
            75 => machine.compute_capability.0,
            76 => machine.compute_capability.1,
            81 => machine.shared_kib << 10,
            89 => machine.has_concurrent_managed_access.into(),
            115 => machine.has_memory_pools.into(),
            _ => return Err(1),
        })
    }

    cuDevicePrimaryCtxRetain(context, device) {
        if driver.free_bytes() == 0 {
            return Err(2);
        }
        put(context, CONTEXT)
    }
    cuDevicePrimaryCtxRelease_v2(device) {}
    cuCtxGetId(context, id) { put(id, 1u64) }
    cuCtxGetCurrent(context) { put(context, CURRENT.get()) }
    cuCtxSetCurrent(context) { CURRENT.set(context) }
    cuCtxSynchronize() {
        let streams: Vec<_> = driver.streams.values().cloned().collect();
        streams.iter().for_each(|stream| driver.wait_for(stream))
    }
    cuThreadExchangeStreamCaptureMode(mode) {}

    cuLibraryLoadData(library, ptx, jit_names, jit_values, jit_options, names, values, options) {
        if let Some((code, log)) = driver.machine.jit_failure {
            put_text(get(jit_values), log);
            return Err(code);
        }
        let handle = driver.new_handle();
        driver.compilers.insert(std::thread::current().id());
        driver.modules.insert(handle, entry(&get_text(ptx)));
        put(library, handle)
    }
    cuLibraryUnload(library) { driver.modules.remove(&library).ok_or(400u32)? }
    cuLibraryGetModule(module, library) { put(module, library) }
    cuModuleGetFunction(function, module, name) {
        if driver.modules[&module].0 != get_text(name) {
            return Err(500);
        }
        put(function, module)
    }
    cuFuncSetAttribute(function, attribute, value) {
        // The driver keeps 1 KiB of a multiprocessor's shared memory for each block.
        if small(value) > (driver.machine.shared_kib - 1) << 10 {
            return Err(1);
        }
    }
    cuLaunchKernelEx(shape, function, parameters, extra) {
        // The stream, the blocks and their shared bytes lie in a struct, so they are recorded as further arguments.
        let stream = get(shape + 32);
        let [blocks, shared_bytes] = [0, 24].map(|offset| get::<u32>(shape + offset) as usize);
        driver.calls.last_mut().unwrap().arguments.extend([stream, blocks, shared_bytes]);
        let kinds = driver.modules[&function].1.iter().enumerate();
        let words = kinds.filter(|(_, is_word)| **is_word).map(|(i, _)| get(get(parameters + 8 * i)));
        let words: Vec<usize> = words.collect();
        driver.enqueue(stream, &words)
    }

    cuStreamCreate(stream, flags) {
        let handle = driver.new_handle();
        driver.clock(handle);
        put(stream, handle)
    }
    cuStreamDestroy_v2(stream) { driver.streams.remove(&stream).ok_or(400u32)? }
    cuStreamGetId(stream, id) { put(id, stream as u64) }
    cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count) { put(status, 0u32) }
    cuStreamSynchronize(stream) {
        let now = driver.clock(stream).clone();
        driver.wait_for(&now)
    }
    cuStreamWaitEvent(stream, event, flags) {
        let event = driver.events[&event].clone();
        driver.clock(stream).join(&event)
    }

    cuEventCreate(event, flags) {
        let handle = driver.new_handle();
        driver.events.insert(handle, Default::default());
        put(event, handle)
    }
    cuEventDestroy_v2(event) { driver.events.remove(&event).ok_or(400u32)? }
    cuEventRecordWithFlags(event, stream, flags) {
        let now = driver.clock(stream).clone();
        driver.events.insert(event, now)
    }
    cuEventRecord(event, stream) {
        let now = driver.clock(stream).clone();
        driver.events.insert(event, now)
    }
    cuEventQuery(event) {
        if !driver.host.covers(&driver.events[&event]) {
            return Err(600);
        }
    }
    cuEventSynchronize(event) { driver.wait_for(&driver.events[&event].clone()) }

    cuMemAlloc_v2(address, bytes) { put(address, driver.allocate("cuMemAlloc", bytes)?) }
    cuMemAllocAsync(address, bytes, stream) { put(address, driver.allocate("cuMemAllocAsync", bytes)?) }
    cuMemPoolCreate(pool, properties) { put(pool, driver.new_handle()) }
    cuMemPoolSetAttribute(pool, attribute, value) { driver.pool.threshold = get(value) }
    cuMemPoolGetAttribute(pool, attribute, value) {
        put(value, if small(attribute) == 5 { driver.pool.reserved } else { driver.pool.used })
    }
    cuMemPoolTrimTo(pool, bytes) { driver.pool.trim_to(bytes) }
    cuMemAllocFromPoolAsync(address, bytes, pool, stream) { put(address, driver.allocate(FROM_POOL, bytes)?) }
    cuMemHostAlloc(address, bytes, flags) { put(address, driver.allocate("cuMemHostAlloc", bytes)?) }
    cuMemAllocManaged(address, bytes, flags) { put(address, driver.allocate("cuMemAllocManaged", bytes)?) }
    cuMemGetInfo_v2(free, total) {
        put(free, driver.free_bytes());
        put(total, driver.machine.memory_bytes)
    }
    cuMemPrefetchAsync(address, bytes, device, stream) {
        check_managed(driver, address, bytes, 8_000)?;
        driver.enqueue(stream, &[address])
    }
    cuMemPrefetchAsync_v2(address, bytes, location, flags, stream) {
        check_managed(driver, address, bytes, 12_020)?;
        driver.enqueue(stream, &[address])
    }
    cuMemAdvise(address, bytes, advice, device) { check_managed(driver, address, bytes, 8_000)? }
    cuMemAdvise_v2(address, bytes, advice, location) { check_managed(driver, address, bytes, 12_020)? }
    cuMemFree_v2(address) { driver.free(address, &driver.host.clone()) }
    cuMemFreeHost(address) { driver.free(address, &driver.host.clone()) }
    cuMemFreeAsync(address, stream) {
        let now = driver.clock(stream).clone();
        driver.free(address, &now)
    }
    cuMemsetD8Async(address, value, bytes, stream) { driver.enqueue(stream, &[address]) }
    cuMemcpyDtoDAsync_v2(to, from, bytes, stream) { driver.enqueue(stream, &[to, from]) }
    cuMemcpyAsync(to, from, bytes, stream) {
        if driver.block_of(to, bytes).is_none() || driver.block_of(from, bytes).is_none() {
            driver.faults.push("a copy reaches outside the driver's memory".into());
            return Err(1);
        }
        // SAFETY: both ranges lie in blocks.
        unsafe { with_exposed_provenance_mut::<u8>(to).copy_from(with_exposed_provenance(from), bytes) };
        driver.enqueue(stream, &[to, from])
    }
}

/// Refuses what a real driver would, for a call that came with version `since`.
fn check_managed(driver: &mut Driver, address: usize, bytes: usize, since: u32) -> Result<(), u32> {
    let is_managed =
        driver.block_of(address, bytes).is_some_and(|block| block.made_by == "cuMemAllocManaged");
    let can = driver.machine.version >= since && driver.machine.has_concurrent_managed_access;
    if is_managed && can && bytes > 0 { Ok(()) } else { Err(1) }
}

/// The name of a module's entry, and which of its parameters may be addresses.
fn entry(ptx: &str) -> (String, Vec<bool>) {
    let (_, signature) = ptx.split_once(".entry ").unwrap();
    let (name, parameters) = signature.split_once(')').unwrap().0.split_once('(').unwrap();
    (name.into(), parameters.split(',').map(|parameter| parameter.contains(".u64")).collect())
}
