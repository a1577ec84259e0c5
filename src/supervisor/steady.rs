//! How a reload finds a moment at which all that the supervisor knows is data, and none is only in a task's progress.
//!
//! Work that ends by itself holds a [`Busy`], and a reload waits for it. A task that lasts as long as a process keeps its
//! state where others can read it, and offers that through a [`Steady`]. A reload then takes nothing from anyone, so if
//! it fails, nothing has to be put back.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::{Rc, Weak};

thread_local! {
    static BUSY: Cell<usize> = const { Cell::new(0) };
}

/// Work that a reload must wait for is under way until this is dropped.
pub struct Busy(());

impl Busy {
    pub fn begin() -> Self {
        BUSY.set(BUSY.get() + 1);
        Self(())
    }

    pub fn is_anyone() -> bool {
        BUSY.get() > 0
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.set(BUSY.get() - 1);
    }
}

type Describe<T> = dyn Fn() -> T;

/// Where a task offers its state.
pub struct Steady<T>(RefCell<Option<Weak<Describe<T>>>>);

impl<T> Steady<T> {
    pub fn new() -> Rc<Self> {
        Rc::new(Self(None.into()))
    }

    /// Awaits `work`, and meanwhile offers what `describe` returns.
    pub async fn during<R>(&self, describe: impl Fn() -> T + 'static, work: impl Future<Output = R>) -> R {
        let describe: Rc<Describe<T>> = Rc::new(describe);
        self.0.replace(Some(Rc::downgrade(&describe)));
        work.await
    }

    pub fn is_steady(&self) -> bool {
        self.0.borrow().as_ref().is_some_and(|describe| describe.strong_count() > 0)
    }

    pub fn state(&self) -> Option<T> {
        Some(self.0.borrow().as_ref()?.upgrade()?())
    }
}

/// Awaits a method of what is in `cell`, and leaves the cell free while it waits. The method starts over at each
/// wake-up, so it must be cancel safe.
pub async fn borrowing<T, R>(cell: &RefCell<T>, method: impl AsyncFn(&mut T) -> R) -> R {
    poll_fn(|context| pin!(method(&mut cell.borrow_mut())).poll(context)).await
}
