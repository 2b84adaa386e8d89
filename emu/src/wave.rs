//! The registers of one wave.

use aqlrt_abi::{KernelDescriptor, KernelProperties};

/// Lanes in one [`Row`].
pub(crate) const ROW_LANES: usize = 32;

/// Indices into [`Wave::sgpr`], which are also the operand codes of these registers.
pub(crate) mod sreg {
    pub(crate) const VCC_LO: usize = 106;
    pub(crate) const VCC_HI: usize = 107;
    /// Reads as zero; whoever writes a scalar register must leave it so.
    pub(crate) const NULL: usize = 124;
    pub(crate) const M0: usize = 125;
    pub(crate) const EXEC_LO: usize = 126;
    pub(crate) const EXEC_HI: usize = 127;
}

/// Upper half of the flat addresses that mean LDS.
pub(crate) const SHARED_APERTURE_HI: u32 = 1 << 16;
/// Upper half of the flat addresses that mean scratch.
pub(crate) const PRIVATE_APERTURE_HI: u32 = 2 << 16;

/// How many lanes a wave has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32 lanes.
    Wave32,
    /// 64 lanes.
    Wave64,
}

impl WaveSize {
    /// That of the waves which `kernel` starts.
    pub fn of(kernel: &KernelDescriptor) -> Self {
        match (kernel.kernel_code_properties).contains(KernelProperties::WAVEFRONT_SIZE_32) {
            true => Self::Wave32,
            false => Self::Wave64,
        }
    }
}

/// One vector register of 32 lanes, side by side so that the host's vector unit can work on it.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Row(pub(crate) [u32; ROW_LANES]);

/// The vector registers of 32 lanes. Any 8-bit register number indexes it without a check.
pub(crate) type Bank = [Row; 256];

/// The architectural state of a wave.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct Wave {
    /// They come first, where they are aligned and so quick to fill.
    pub(crate) sgpr: [u32; 128],
    /// Address of the next instruction. Within a block it is kept up only for those that use it, and
    /// then already points past the one being executed.
    pub(crate) pc: u64,
    pub(crate) scc: bool,
    /// The MODE register: rounding in bits 0-3, denormals 4-7, DX10 clamp 8, IEEE 9.
    pub(crate) mode: u32,
    /// The TRAPSTS register. It holds what the kernel wrote: arithmetic records no exceptions.
    pub(crate) trap_status: u32,
    pub(crate) size: WaveSize,
    /// One bank for wave32; a second holds lanes 32 to 63 of wave64.
    pub(crate) banks: Box<[Bank]>,
}

impl Wave {
    /// A wave whose registers are all 0.
    pub(crate) fn new(size: WaveSize) -> Self {
        let banks = 1 + usize::from(size == WaveSize::Wave64);
        Self {
            pc: 0,
            sgpr: [0; 128],
            scc: false,
            mode: 0,
            trap_status: 0,
            size,
            banks: vec![[Row([0; ROW_LANES]); 256]; banks].into(),
        }
    }

    /// The active lanes.
    pub(crate) fn exec(&self) -> u64 {
        self.lane_mask(sreg::EXEC_LO)
    }

    /// The lane mask that starts at scalar register `first`: one register in wave32, two in wave64.
    pub(crate) fn lane_mask(&self, first: usize) -> u64 {
        let low = u64::from(self.sgpr[first % 128]);
        match self.size {
            WaveSize::Wave64 if first != sreg::NULL => {
                low | u64::from(self.sgpr[(first + 1) % 128]) << 32
            }
            _ => low,
        }
    }
}
