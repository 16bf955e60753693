//! Safe programs that must get an error, and not a crash or another kernel. Those that must not even compile are
//! in `compile-fail`.

use crate::support::*;
use cuda_device::ext::{Launch, Launcher};
use cuda_device::{DisjointSlice, SharedArray, kernel, launch_contract, thread};
use warpwright::{Is, LaunchError, Ptx};

pub fn register(suite: &mut Suite) {
    on_cpu!(suite:
        a_shared_array_must_be_a_static,
        unspecified_memory_is_not_zeros,
        a_fingerprint_covers_what_names_stand_for,
        a_fingerprint_covers_the_place_of_an_instance,
    );
    on_stand_in!(suite: another_kernel_of_the_same_name, ptx_from_before_fingerprints);
}

fn a_shared_array_must_be_a_static(cpu: &Cpu) -> Result<()> {
    type Numbers = SharedArray<u64, 1>;
    thread_local! {
        static IN_THREAD: Numbers = const { SharedArray::UNINIT };
    }
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn read(place: u32, mut out: DisjointSlice<u64>) {
        let (local, boxed) = (Numbers::UNINIT, Box::new(Numbers::UNINIT));
        *out.get_mut(thread::index_1d()).unwrap() = match place {
            0 => local[0],
            1 => boxed[0],
            _ => IN_THREAD.with(|array| array[0]),
        };
    }
    for place in 0..3 {
        let message =
            assert_error!(read(cpu, LaunchConfig::new(1, 1), place, &mut [0u64]), Error::Launch(_));
        assert!(message.contains("a `SharedArray` must be a `static mut`"), "{message}");
    }
    Ok(())
}

fn unspecified_memory_is_not_zeros(cpu: &Cpu) -> Result<()> {
    let few = cpu.select(&[1f32, 2.0, 30.0, 40.0], Is::Less(10.0))?;
    let squares = cpu.square(few.values())?;
    assert!(cpu.sum(&squares)? > 1e15);
    assert_eq!(cpu.sum(&few.with_values(squares))?, 5.0);
    Ok(())
}

/// A launcher whose error is the fingerprint of the launch.
struct Fingerprints;

struct Fingerprint(u64);

impl From<LaunchError> for Fingerprint {
    fn from(error: LaunchError) -> Self {
        panic!("{error}")
    }
}

// SAFETY: every launch fails.
unsafe impl Launcher for Fingerprints {
    type Error = Fingerprint;
    type Call<'a> = ();

    fn begin(&self) -> Result<(), Fingerprint> {
        Ok(())
    }

    unsafe fn launch((): (), launch: Launch<'_>, _: impl Fn()) -> Result<(), Fingerprint> {
        Err(Fingerprint(launch.fingerprint))
    }
}

fn a_fingerprint_covers_what_names_stand_for(_: &Cpu) -> Result<()> {
    macro_rules! fingerprint {
        ($ty:ty, $threads:literal, $least:literal, $body:expr) => {{
            type Number = $ty;
            const THREADS: usize = $threads;
            const LEAST: usize = $least;
            #[kernel]
            #[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (number >= LEAST))]
            fn example(number: Number) {
                let _ = (number, $body);
            }
            example(&Fingerprints, LaunchConfig::new(1, THREADS), 9).unwrap_err().0
        }};
    }
    mod elsewhere {
        use super::*;

        pub fn fingerprint() -> u64 {
            fingerprint!(u32, 32, 1, 0)
        }
    }
    let first = fingerprint!(u32, 32, 1, 0);
    assert_eq!(fingerprint!(u32, 32, 1, 0), first);
    let others = [
        fingerprint!(u64, 32, 1, 0),
        fingerprint!(u32, 64, 1, 0),
        fingerprint!(u32, 32, 2, 0),
        fingerprint!(u32, 32, 1, 1),
        elsewhere::fingerprint(),
    ];
    assert!(!others.contains(&first), "{first} is among {others:?}");
    Ok(())
}

/// A package's library and its program may each name an instance, for two types that have one name and one layout.
fn a_fingerprint_covers_the_place_of_an_instance(_: &Cpu) -> Result<()> {
    cuda_device::ext::instance!(namesake::<Number>);
    type Number = f32;
    let [here, there] = [
        namesake::<Number, _>(&Fingerprints, LaunchConfig::new(1, 1)),
        namesake::<other::Number, _>(&Fingerprints, LaunchConfig::new(1, 1)),
    ];
    assert_ne!(here.unwrap_err().0, there.unwrap_err().0);
    Ok(())
}

#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
fn namesake<T>() {
    let _ = size_of::<T>();
}

mod other {
    pub type Number = u32;
    cuda_device::ext::instance!(super::namesake::<Number>);
}

/// The modules of the test kernels' `mark`, which takes a slice.
const MARK: &[u8] = include_bytes!("../../ptx/mark.ptx.pack");

fn with_mark(package: &'static str, modules: &'static [u8]) -> Result<Gpu> {
    let ptx = Box::leak(Box::new(Ptx::new(package, vec![("mark", modules)].leak())));
    // SAFETY: the stand-in runs no kernels.
    Ok(unsafe { Gpu::new(0)?.with_ptx(ptx) })
}

fn another_kernel_of_the_same_name() -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn mark(address: u64, len: u64) {
        let _ = (address, len);
    }
    let gpu = with_mark(env!("CARGO_PKG_NAME"), MARK)?;
    let message = assert_error!(mark(&gpu, LaunchConfig::new(1, 1), 8, 9), Error::StalePtx { .. });
    assert!(message.contains("`mark`") && message.contains("Rebuild the PTX"), "{message}");
    Ok(())
}

fn ptx_from_before_fingerprints() -> Result<()> {
    let launch = |modules| -> Result<()> {
        let gpu = with_mark("warpwright-test-kernels", modules)?;
        Ok(warpwright_test_kernels::language::mark(
            &gpu,
            LaunchConfig::new(1, 1),
            &mut gpu.zeros(1)?,
        )?)
    };
    launch(MARK)?;
    // Such PTX is in a gzip file. This one is empty.
    let error = launch(b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0").unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(Error::StalePtx { .. })), "{error}");
    Ok(())
}
