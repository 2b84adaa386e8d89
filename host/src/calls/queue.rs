//! One GPU's queue of typed host calls, and the thread that drains it.

use std::sync::Arc;

use aqlrt_abi::HsaQueue;
use aqlrt_abi::protocol::wake::Producers;
use aqlrt_abi::wire;

use super::ports::{Ports, Stage};
use super::server::Server;
use super::{Doorbell, Pace, ServiceThread, Services, services};
use crate::Result;
use crate::backend::aql::{ProducerCount, RingMemory};
use crate::backend::{Block, GpuId, Platform};
use crate::faults::Faults;
use crate::session::Trees;
use crate::util::wait_for_sole_owner;

/// Keeps the write index off the locks' cache lines.
const LOCKS_OFFSET: usize = 128;

pub(crate) struct CallQueue {
    thread: Option<ServiceThread>,
    described: wire::CallQueue,
    ports: Arc<Ports>,
    /// Waves may still write to these once the thread has stopped.
    _memory: (Arc<RingMemory>, Box<dyn Block>, Arc<Doorbell>),
}

impl CallQueue {
    /// `size` is a power of two.
    pub(crate) fn start(
        platform: &Arc<dyn Platform>,
        gpu: GpuId,
        size: u32,
        services: &Arc<Services>,
        trees: &Arc<Trees>,
        faults: &Arc<Faults>,
    ) -> Result<Self> {
        let doorbell = Doorbell::new(platform, gpu)?;
        let features = HsaQueue::FEATURE_AGENT_DISPATCH;
        let ring = RingMemory::new(
            &**platform,
            gpu,
            size,
            ProducerCount::Many,
            features,
            doorbell.handle(),
        )?;
        let ring = Arc::new(ring);
        let ports = Arc::new(Ports::new(platform, gpu, size, trees, faults)?);
        let bytes = LOCKS_OFFSET + (size + wire::BULK_BUFFERS) as usize * size_of::<u32>();
        let on_gpu = platform.private_zeros(gpu, bytes, "locks of host calls")?;
        let described = wire::CallQueue {
            size: size.into(),
            slots: ring.slots.address(0),
            ports: ports.address(),
            bulk: ports.bulk.address(0),
            write_index: on_gpu.address(),
            locks: on_gpu.address().offset(LOCKS_OFFSET as u64),
            doorbell: doorbell.handle(),
        };
        // SAFETY: the ring is new, and `serve` keeps it and runs on its consumer's thread.
        let thread = unsafe {
            let mut server = Server::new(&ports, ring.ring(), services);
            let (kept, idle_ports) = (Arc::clone(&ring), Arc::clone(&ports));
            let serve = move |id, packet| {
                let _ring = &kept;
                server.serve(id, packet);
            };
            let on_idle = move |_| idle_ports.intake.trim();
            let name = format!("aqlrt-calls-{}", gpu.0);
            ServiceThread::start(
                name,
                ring.ring(),
                &doorbell,
                Producers::Quiet,
                serve,
                on_idle,
            )?
        };
        Ok(Self {
            thread: Some(thread),
            described,
            ports,
            _memory: (ring, on_gpu, doorbell),
        })
    }

    /// What a module's context says of it.
    pub(crate) fn described(&self) -> wire::CallQueue {
        self.described
    }

    /// Says that a kernel has been launched.
    pub(crate) fn expect_calls(&self) {
        self.thread.iter().for_each(ServiceThread::expect_packets);
    }

    /// Fails the calls whose handlers are running. Printing goes on.
    pub(crate) fn fail_running(&self) {
        self.ports.intake.lift(&self.ports);
        if let Some(exchange) = self.ports.quick.steal()
            && let Some(mut port) = self.ports.open(exchange.port)
        {
            port.fail(exchange, &services::dropped());
        }
        for mut port in self.ports.all_open() {
            if let Stage::Running(exchange, Pace::Quick | Pace::MayBlock) = *port.stage {
                port.fail(exchange, &services::dropped());
            }
        }
    }

    /// Stops serving, and ends every wave that calls from now on or is waiting.
    pub(crate) fn close(&self) {
        self.thread.iter().for_each(ServiceThread::stop);
        self.ports.close();
    }
}

impl Drop for CallQueue {
    fn drop(&mut self) {
        self.thread = None;
        wait_for_sole_owner(&self.ports);
    }
}
