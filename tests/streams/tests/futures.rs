//! Launches as futures, under an executor that polls only when it is woken.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use aqlrt::{
    Buffer, Download, ErrorKind, Event, Gpu, Launch, Launcher, Queue, Runtime, Slice, SliceMut,
};
use aqlrt_tests_streams::{affine, held, spoil};

use crate::support::{PATIENCE, assert_fails};
use crate::{GLANCE, over, with_rig};

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Polls with a new waker, and gives what hears it.
fn poll<F: Future>(future: Pin<&mut F>) -> (Poll<F::Output>, mpsc::Receiver<()>) {
    let (bell, rung) = mpsc::channel();
    let waker = Waker::from(Arc::new(Bell(bell)));
    (future.poll(&mut Context::from_waker(&waker)), rung)
}

pub(crate) fn block_on<F: Future + Send>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        match poll(future.as_mut()) {
            (Poll::Ready(output), _) => return output,
            (Poll::Pending, rung) => rung.recv_timeout(PATIENCE).unwrap(),
        }
    }
}

#[test]
fn launches_and_downloads_can_be_awaited() {
    with_rig(|rig| {
        let (queue, mut data) = (&rig.queue, rig.gpu.buffer(&[1, 2]).unwrap());
        let contents = block_on(async {
            for _ in 0..50 {
                queue.launch::<affine>(over(2), (1, 1, &mut data))?.await?;
            }
            queue.launch::<affine>(over(0), (0, 0, &mut data))?.await?;
            queue.download(&data)?.await
        });
        assert_eq!(contents.unwrap(), [51, 52]);
        let failing = queue.launch::<spoil>((), (&mut data,)).unwrap();
        assert_fails(block_on(failing), ErrorKind::Panic, &["spoilt"]);
    });
}

#[test]
fn the_latest_waker_of_each_clone_is_woken_and_not_before_the_end() {
    with_rig(|rig| {
        let mut data = rig.gpu.zeroed(1).unwrap();
        let mut launch = rig.queue.launch::<held>((), (&mut data,)).unwrap();
        assert!(poll(Pin::new(&mut launch)).0.is_pending());
        let mut clone = launch.clone();
        let [first, second] = [&mut launch, &mut clone].map(|it| poll(Pin::new(it)).1);
        assert!(first.recv_timeout(GLANCE).is_err());
        rig.pass.send(()).unwrap();
        for rung in [first, second] {
            rung.recv_timeout(PATIENCE).unwrap();
        }
        assert!(matches!(poll(Pin::new(&mut launch)).0, Poll::Ready(Ok(_))));
    });
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Runtime, Gpu, Queue, Launch, Event, Launcher<affine>)>();
    is_shareable::<(Buffer<u32>, Slice<u32>, SliceMut<u32>, Download<u32>)>();
};
