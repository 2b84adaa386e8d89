//! Checks a dispatch packet against its kernel descriptor, and gives waves their first state.
//!
//! The fields are those of "Kernel Descriptor" and "Initial Kernel Execution State" in LLVM's
//! AMDGPUUsage.

use std::ops::Range;

use aqlrt_abi::{KernelDescriptor, KernelDispatch, KernelProperties, PacketId};

use super::port::Port;
use crate::exec::{Target, field};
use crate::limits::{
    MAX_LDS_BYTES, MAX_WAVE_SCRATCH_BYTES, MAX_WORKGROUP_SIZE, POISON, POISON_WORD,
};
use crate::memory::ArgumentLoads;
use crate::wave::{ROW_LANES, Row, Wave, WaveSize, sreg};
use crate::{Cause, Operation};

const DESCRIPTOR_ALIGN: u64 = 64;
const ENTRY_ALIGN: u64 = 256;
const KERNARG_ALIGN: u64 = 16;

/// Where a packet came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) id: PacketId,
    pub(super) packet: u64,
    pub(super) queue: u64,
}

/// A valid dispatch.
pub(super) struct Launch {
    pub(super) target: Target,
    pub(super) lds_bytes: u32,
    pub(super) scratch_bytes: u32,
    /// The compiler could not bound the stack.
    pub(super) stack_is_dynamic: bool,
    /// What each wave starts with.
    pub(super) arguments: ArgumentLoads,
    /// In CU mode all waves of a workgroup run on one compute unit.
    pub(super) is_in_cu_mode: bool,
    /// Where its arguments and its packet lie.
    pub(super) inputs: [Range<u64>; 2],
    grid: [u32; 3],
    workgroup: [u32; 3],
    entry: u64,
    mode: u32,
    rsrc2: u32,
    /// The scalar registers that all waves start with.
    sgpr: [u32; 128],
}

impl Launch {
    pub(super) fn new(
        packet: &KernelDispatch,
        origin: Origin,
        port: Port<'_>,
    ) -> Result<Self, Cause> {
        check_shape(packet)?;
        let (descriptor, entry) = read_descriptor(packet.kernel_object.0, port)?;
        let (rsrc1, rsrc2) = (descriptor.compute_pgm_rsrc1, descriptor.compute_pgm_rsrc2);
        let properties = descriptor.kernel_code_properties;
        let size = WaveSize::of(&descriptor);
        let granule = if size == WaveSize::Wave32 { 8 } else { 4 };
        let target = Target {
            gpu: port.gpu,
            size,
            vgprs: ((field(rsrc1, 0, 6) + 1) * granule).min(256),
        };
        check_segments(packet, &descriptor, target.lanes())?;
        check_kernargs(packet.kernarg_address.0, descriptor.kernarg_size, port)?;
        let has_scratch = field(rsrc2, 0, 1) != 0;
        let scratch_bytes = packet.private_segment_size.next_multiple_of(4);
        Ok(Self {
            target,
            lds_bytes: packet.group_segment_size,
            scratch_bytes: if has_scratch { scratch_bytes } else { 0 },
            stack_is_dynamic: properties.contains(KernelProperties::USES_DYNAMIC_STACK),
            arguments: ArgumentLoads::new(packet.kernarg_address.0, descriptor.kernarg_size),
            is_in_cu_mode: field(rsrc1, 29, 1) == 0,
            inputs: [
                (packet.kernarg_address.0, descriptor.kernarg_size.into()),
                (origin.packet, size_of::<KernelDispatch>() as u64),
            ]
            .map(|(start, bytes)| start..start.saturating_add(bytes)),
            grid: packet.grid_size,
            workgroup: packet.workgroup_size.map(u32::from),
            entry,
            mode: first_mode(rsrc1),
            rsrc2,
            sgpr: user_sgprs(packet, properties, origin, scratch_bytes),
        })
    }

    /// How many workgroups there are along each axis.
    pub(super) fn workgroups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.workgroup[axis]))
    }

    /// What the waves of the workgroup `id` start with.
    #[inline]
    pub(super) fn start(&self, id: [u32; 3]) -> GroupStart<'_> {
        let (mut sgpr, mut next) = (self.sgpr, field(self.rsrc2, 1, 5) as usize);
        let mut extent = self.workgroup;
        for axis in 0..3 {
            // Workgroups at the grid's far edges may be smaller.
            extent[axis] = extent[axis].min(self.grid[axis] - id[axis] * extent[axis]);
            if field(self.rsrc2, 7 + axis as u32, 1) != 0 {
                sgpr[next] = id[axis];
                next += 1;
            }
        }
        let items: u32 = extent.iter().product();
        GroupStart {
            launch: self,
            waves: items.div_ceil(self.target.lanes()),
            items,
            extent,
            sgpr,
            info_register: (field(self.rsrc2, 10, 1) != 0).then_some(next),
        }
    }
}

/// A workgroup that is starting.
#[repr(C, align(64))]
pub(super) struct GroupStart<'a> {
    /// Aligned as a wave's are.
    sgpr: [u32; 128],
    pub(super) launch: &'a Launch,
    pub(super) waves: u32,
    items: u32,
    extent: [u32; 3],
    /// Takes a wave's place and their number, if the kernel asks for them.
    info_register: Option<usize>,
}

impl GroupStart<'_> {
    /// Makes `wave` the one at `place`. What the hardware leaves undefined is poison.
    #[inline(always)]
    pub(super) fn set_registers(&self, wave: &mut Wave, place: u32) {
        let target = self.launch.target;
        let mut first = place * target.lanes();
        let exec = u64::MAX >> (64 - (self.items - first).min(target.lanes()));
        wave.pc = self.launch.entry;
        wave.scc = false;
        wave.mode = self.launch.mode;
        wave.trap_status = 0;
        wave.sgpr = self.sgpr;
        wave.sgpr[sreg::EXEC_LO] = exec as u32;
        wave.sgpr[sreg::EXEC_HI] = (exec >> 32) as u32;
        if let Some(register) = self.info_register {
            wave.sgpr[register] = u32::from(place == 0) << 31 | place << 20 | self.waves;
        }
        for bank in &mut wave.banks {
            bytemuck::cast_slice_mut(&mut bank[1..target.vgprs as usize]).fill(POISON);
            bank[0] = self.work_item_ids(first);
            first += ROW_LANES as u32;
        }
    }

    /// The ids of the work-items from `first` on, packed 10 bits to an axis.
    #[inline(always)]
    fn work_item_ids(&self, first: u32) -> Row {
        let [width, height, depth] = self.extent;
        if height == 1 && depth == 1 {
            return Row(std::array::from_fn(|lane| first + lane as u32));
        }
        let axes = field(self.launch.rsrc2, 11, 2).min(2) + 1;
        let asked_for = (1 << (10 * axes)) - 1;
        let (mut x, mut y, mut z) = (
            first % width,
            first / width % height,
            first / width / height,
        );
        Row(std::array::from_fn(|_| {
            let ids = x | y << 10 | z << 20;
            (x, y, z) = match (x + 1 < width, y + 1 < height) {
                (true, _) => (x + 1, y, z),
                (false, true) => (0, y + 1, z),
                (false, false) => (0, 0, z + 1),
            };
            ids & asked_for
        }))
    }
}

/// Rounding and denormals, DX10 clamp, IEEE mode and FP16 overflow, where MODE has them.
fn first_mode(rsrc1: u32) -> u32 {
    let flag = |from, to: u32| field(rsrc1, from, 1) << to;
    field(rsrc1, 12, 8) | flag(21, 8) | flag(23, 9) | flag(26, 23)
}

fn check_shape(packet: &KernelDispatch) -> Result<(), Cause> {
    let (dimensions, grid, workgroup) = (packet.setup, packet.grid_size, packet.workgroup_size);
    let mut unused_axes = usize::from(dimensions)..3;
    if !(1..=3).contains(&dimensions) || unused_axes.any(|it| grid[it] != 1 || workgroup[it] != 1) {
        return Err(Cause::BadDimensions {
            dimensions,
            grid,
            workgroup,
        });
    }
    let items: u64 = workgroup.into_iter().map(u64::from).product();
    if !(1..=MAX_WORKGROUP_SIZE.into()).contains(&items) {
        return Err(Cause::BadWorkgroupSize(workgroup));
    }
    Ok(())
}

/// The descriptor at `address`, and its kernel's entry.
fn read_descriptor(address: u64, port: Port<'_>) -> Result<(KernelDescriptor, u64), Cause> {
    let refuse = |reason| Cause::BadKernelObject { address, reason };
    if let Some(reason) = port.objection(address, size_of::<KernelDescriptor>(), DESCRIPTOR_ALIGN) {
        return Err(refuse(reason));
    }
    let descriptor: KernelDescriptor = port.load(address)?;
    let entry = address.wrapping_add_signed(descriptor.kernel_code_entry_byte_offset);
    let reachable = port.reach(Operation::Load, entry, 4).is_ok();
    if entry == address || !entry.is_multiple_of(ENTRY_ALIGN) || !reachable {
        return Err(refuse(
            "is not a kernel descriptor: its entry is not aligned, mapped code",
        ));
    }
    if descriptor.kernarg_preload != 0 {
        return Err(refuse("preloads arguments, which gfx1100 cannot do"));
    }
    Ok((descriptor, entry))
}

fn check_segments(
    packet: &KernelDispatch,
    descriptor: &KernelDescriptor,
    lanes: u32,
) -> Result<(), Cause> {
    let (given, needed) = (
        packet.group_segment_size,
        descriptor.group_segment_fixed_size,
    );
    if !(needed..=MAX_LDS_BYTES).contains(&given) {
        return Err(Cause::BadLdsSize { given, needed });
    }
    let (given, needed) = (
        packet.private_segment_size,
        descriptor.private_segment_fixed_size,
    );
    let limit = MAX_WAVE_SCRATCH_BYTES / lanes;
    if !(needed..=limit).contains(&given) {
        return Err(Cause::BadScratchSize {
            given,
            needed,
            limit,
        });
    }
    Ok(())
}

fn check_kernargs(address: u64, bytes: u32, port: Port<'_>) -> Result<(), Cause> {
    if bytes == 0 {
        return Ok(());
    }
    // LLVM rounds the size up to 4, so the last 3 bytes may be padding that nobody allocated.
    let least = bytes.saturating_sub(3).max(1) as usize;
    match port.objection(address, least, KERNARG_ALIGN) {
        Some(reason) => Err(Cause::BadKernargs { address, reason }),
        None => Ok(()),
    }
}

fn user_sgprs(
    packet: &KernelDispatch,
    properties: KernelProperties,
    origin: Origin,
    scratch_bytes: u32,
) -> [u32; 128] {
    let mut sgpr = [POISON_WORD; 128];
    sgpr[sreg::NULL] = 0;
    // gfx1100 sets up scratch itself, so the two ways of locating it carry nothing.
    let offered = [
        (KernelProperties::PRIVATE_SEGMENT_BUFFER, 4, 0),
        (KernelProperties::DISPATCH_PTR, 2, origin.packet),
        (KernelProperties::QUEUE_PTR, 2, origin.queue),
        (
            KernelProperties::KERNARG_SEGMENT_PTR,
            2,
            packet.kernarg_address.0,
        ),
        (KernelProperties::DISPATCH_ID, 2, origin.id.0),
        (KernelProperties::FLAT_SCRATCH_INIT, 2, 0),
        (
            KernelProperties::PRIVATE_SEGMENT_SIZE,
            1,
            scratch_bytes.into(),
        ),
    ];
    let words = (offered.into_iter())
        .filter(|&(property, ..)| properties.contains(property))
        .flat_map(|(_, words, it)| [it as u32, (it >> 32) as u32, 0, 0].into_iter().take(words));
    for (register, word) in sgpr.iter_mut().zip(words) {
        *register = word;
    }
    sgpr
}
