//! Runs the threads of one block, as coroutines on the calling core.

use super::block::Block;
use super::rendezvous::{Rendezvous, Wait};
use crate::ext::{Finding, FindingKind, LaunchError};
use core::any::Any;
use core::cell::RefCell;
use core::panic::AssertUnwindSafe;
use corosensei::CoroutineResult;
use corosensei::stack::DefaultStack;
use std::rc::Rc;

type Coroutine = corosensei::Coroutine<u32, Wait, ()>;

/// Address space, not memory. It leaves room for a panic hook to print a backtrace.
const STACK_BYTES: usize = 512 << 10;

thread_local! {
    /// Mapping a stack costs far more than running a thread on it, so each core keeps its own.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Leaves this core the stacks that one block may need.
pub(super) fn drop_spare_stacks() {
    STACKS.with_borrow_mut(|stacks| stacks.truncate(1024));
}

/// What came of [`Scheduler::run`].
pub(super) enum Progress {
    Ended,
    Made,
    /// Its threads did nothing but read atomics.
    OnlyPolled,
}

/// One block, from its start to its end.
pub(super) struct Scheduler<'a> {
    // First, so that these are unwound while the block that they borrow is still there.
    suspended: Vec<Option<Coroutine>>,
    rendezvous: Rendezvous,
    block: Rc<Block>,
    kernel: &'static str,
    thread: &'a dyn Fn(),
}

impl<'a> Scheduler<'a> {
    pub fn new(kernel: &'static str, block: Block, thread: &'a dyn Fn()) -> Self {
        let threads = block.threads() as usize;
        let suspended = (0..threads).map(|_| None).collect();
        Self {
            suspended,
            rendezvous: Rendezvous::new(threads),
            block: Rc::new(block),
            kernel,
            thread,
        }
    }

    pub fn index(&self) -> [u32; 3] {
        self.block.index
    }

    pub fn threads(&self) -> usize {
        self.suspended.len()
    }

    /// Runs the block until it ends, or has resumed `polls` threads that wait at an atomic.
    pub fn run(&mut self, polls: usize) -> Result<Progress, LaunchError> {
        let (kernel, block) = (self.kernel, self.block.clone());
        let run = || block.while_current(|| self.resume_threads(polls));
        let outcome = std::panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
            if let Some(&finding) = payload.downcast_ref::<Finding>() {
                return Err(LaunchError::Finding { kernel, block: block.index, finding });
            }
            Err(LaunchError::Panicked {
                kernel,
                block: block.index,
                thread: block.coordinates(block.running.get() as usize),
                message: panic_message(&*payload),
            })
        });
        let is_race = matches!(outcome, Err(LaunchError::Finding { finding, .. }) if finding.kind == FindingKind::Race);
        match block.checker.as_ref().and_then(|checker| checker.borrow().early_read) {
            Some(finding) if !is_race => {
                Err(LaunchError::Finding { kernel, block: block.index, finding })
            }
            _ => outcome,
        }
    }

    fn resume_threads(&mut self, mut polls: usize) -> Result<Progress, LaunchError> {
        let Self { suspended, rendezvous, block, kernel, thread } = self;
        let mut progress = Progress::OnlyPolled;
        loop {
            // Polling threads come last, so that those they wait for get to run.
            let (coroutine, answer) = if let Some((rank, answer)) = rendezvous.next_ready() {
                (suspended[rank].take(), answer)
            } else if block.has_unstarted_threads() {
                (Some(spawn(kernel, block, *thread)?), 0)
            } else if rendezvous.answer_active() {
                continue;
            } else if polls == 0 {
                return Ok(progress);
            } else if let Some(rank) = rendezvous.next_polling() {
                polls -= 1;
                (suspended[rank].take(), 0)
            } else {
                if block.checker.as_ref().is_some_and(|checker| checker.borrow().checks())
                    && let Some(finding) = rendezvous.find_deadlock(block)
                {
                    return Err(LaunchError::Finding { kernel, block: block.index, finding });
                }
                return match rendezvous.describe_deadlock() {
                    Some(detail) => {
                        Err(LaunchError::Deadlock { kernel, block: block.index, detail })
                    }
                    None => Ok(Progress::Ended),
                };
            };
            let mut coroutine = coroutine.expect("a thread that waits has a coroutine");
            match coroutine.resume(answer) {
                CoroutineResult::Yield(wait) => {
                    if !matches!(wait, Wait::Poll { writes: false }) {
                        progress = Progress::Made;
                    }
                    let rank = block.running.get() as usize;
                    suspended[rank] = Some(coroutine);
                    if let (Some(released), Some(checker)) =
                        (rendezvous.arrive(rank, wait), &block.checker)
                    {
                        checker.borrow_mut().note(released);
                    }
                }
                CoroutineResult::Return(()) => {
                    progress = Progress::Made;
                    STACKS.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
                }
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
    // SAFETY: a `Scheduler` finishes or unwinds every coroutine before these borrows end.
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
