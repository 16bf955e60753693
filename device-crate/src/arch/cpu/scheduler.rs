//! Runs the threads of one block, as coroutines on the calling core.

use super::block::Block;
use super::rendezvous::{Rendezvous, Wait};
use crate::ext::LaunchError;
use core::any::Any;
use core::cell::RefCell;
use core::panic::AssertUnwindSafe;
use corosensei::CoroutineResult;
use corosensei::stack::DefaultStack;

type Coroutine = corosensei::Coroutine<u32, Wait, ()>;

/// Address space, not memory. It leaves room for a panic hook to print a backtrace.
const STACK_BYTES: usize = 512 << 10;

thread_local! {
    /// Mapping a stack costs far more than running a thread on it, so each core keeps its own.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Runs `thread` once for each thread of `block`. It gives up, with no error of its own, if the
/// launch `has_failed` while its threads poll: what they wait for may never come.
pub(super) fn run_block(
    kernel: &'static str,
    block: &Block,
    thread: &dyn Fn(),
    has_failed: &dyn Fn() -> bool,
) -> Result<(), LaunchError> {
    let run = || block.while_current(|| schedule(kernel, block, thread, has_failed));
    std::panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
        Err(LaunchError::Panicked {
            kernel,
            block: block.index,
            thread: [0, 1, 2].map(|axis| block.thread_idx(axis)),
            message: panic_message(&*payload),
        })
    })
}

fn schedule(
    kernel: &'static str,
    block: &Block,
    thread: &dyn Fn(),
    has_failed: &dyn Fn() -> bool,
) -> Result<(), LaunchError> {
    let threads = block.threads() as usize;
    let mut rendezvous = Rendezvous::new(threads);
    let mut suspended: Vec<Option<Coroutine>> = (0..threads).map(|_| None).collect();
    let mut polls = 0;
    loop {
        // Polling threads come last, so that those they wait for get to run.
        let (coroutine, answer) = if let Some((rank, answer)) = rendezvous.next_ready() {
            (suspended[rank].take(), answer)
        } else if block.has_unstarted_threads() {
            (Some(spawn(kernel, block, thread)?), 0)
        } else if let Some(rank) = rendezvous.next_polling() {
            polls = (polls + 1) % threads;
            if polls == 0 {
                if has_failed() {
                    return Ok(());
                }
                std::thread::yield_now();
            }
            (suspended[rank].take(), 0)
        } else {
            return match rendezvous.describe_deadlock() {
                Some(detail) => Err(LaunchError::Deadlock { kernel, block: block.index, detail }),
                None => Ok(()),
            };
        };
        let mut coroutine = coroutine.expect("a thread that waits has a coroutine");
        match coroutine.resume(answer) {
            CoroutineResult::Yield(wait) => {
                let rank = block.running.get() as usize;
                suspended[rank] = Some(coroutine);
                rendezvous.arrive(rank, wait);
            }
            CoroutineResult::Return(()) => {
                STACKS.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
            }
        }
    }
}

fn spawn(kernel: &'static str, block: &Block, thread: &dyn Fn()) -> Result<Coroutine, LaunchError> {
    let stack = match STACKS.with_borrow_mut(Vec::pop) {
        Some(stack) => stack,
        None => DefaultStack::new(STACK_BYTES)
            .map_err(|error| LaunchError::Resources { kernel, cause: error.to_string() })?,
    };
    // SAFETY: `schedule` finishes or unwinds every coroutine before it returns, so none outlives
    // these borrows.
    let (block, thread) = unsafe {
        core::mem::transmute::<(&Block, &dyn Fn()), (&'static Block, &'static dyn Fn())>((
            block, thread,
        ))
    };
    Ok(Coroutine::with_stack(stack, move |yielder, _| block.run_unstarted_threads(yielder, thread)))
}

fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<&str>().copied();
    text.or(payload.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message").to_owned()
}
