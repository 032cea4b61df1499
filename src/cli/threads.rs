//! Which thread does what.
//!
//! A command evaluates on its own thread, and talks to its providers there too, so that a call
//! wakes no other thread. All else that it spawns or waits for, such as lease renewal, signals and
//! the store's connections, goes to workers that evaluation cannot starve.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

pub struct Threads {
    own: Runtime,
    workers: Runtime,
}

impl Threads {
    pub fn start() -> io::Result<Self> {
        Ok(Self {
            own: Builder::new_current_thread().enable_io().build()?,
            workers: Runtime::new()?,
        })
    }

    /// For tasks that run on the command's thread, whenever the command waits.
    pub fn own(&self) -> Handle {
        self.own.handle().clone()
    }

    pub fn run<T>(self, command: impl Future<Output = T>) -> T {
        let outcome = self.own.block_on(async {
            let _entered = self.workers.enter();
            command.await
        });
        // A write that the store never answered must not keep the process alive.
        self.workers.shutdown_background();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_spawned_task_gets_on_while_the_command_is_busy() {
        let heard = Threads::start().unwrap().run(async {
            tokio::task::yield_now().await;
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(1)).await;
                sender.send(())
            });
            receiver.recv_timeout(Duration::from_secs(30))
        });
        assert_eq!(heard, Ok(()));
    }
}
