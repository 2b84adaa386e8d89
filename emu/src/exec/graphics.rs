//! Instructions that only graphics uses. They are known so that they can be refused by name.

use super::decode::Decoded;
use super::field;

/// Runs of names: the first opcode of each, and one word for every opcode from there on.
type Names = &'static [(u32, &'static str)];

const IMAGE: Names = &[
    (
        0,
        "image_load image_load_mip image_load_pck image_load_pck_sgn image_load_mip_pck \
         image_load_mip_pck_sgn image_store image_store_mip image_store_pck image_store_mip_pck \
         image_atomic_swap image_atomic_cmpswap image_atomic_add image_atomic_sub \
         image_atomic_smin image_atomic_umin image_atomic_smax image_atomic_umax image_atomic_and \
         image_atomic_or image_atomic_xor image_atomic_inc image_atomic_dec image_get_resinfo \
         image_msaa_load image_bvh_intersect_ray image_bvh64_intersect_ray image_sample \
         image_sample_d image_sample_l image_sample_b image_sample_lz image_sample_c \
         image_sample_c_d image_sample_c_l image_sample_c_b image_sample_c_lz image_sample_o \
         image_sample_d_o image_sample_l_o image_sample_b_o image_sample_lz_o image_sample_c_o \
         image_sample_c_d_o image_sample_c_l_o image_sample_c_b_o image_sample_c_lz_o \
         image_gather4 image_gather4_l image_gather4_b image_gather4_lz image_gather4_c \
         image_gather4_c_lz image_gather4_o image_gather4_lz_o image_gather4_c_lz_o image_get_lod \
         image_sample_d_g16 image_sample_c_d_g16 image_sample_d_o_g16 image_sample_c_d_o_g16",
    ),
    (
        64,
        "image_sample_cl image_sample_d_cl image_sample_b_cl image_sample_c_cl \
         image_sample_c_d_cl image_sample_c_b_cl image_sample_cl_o image_sample_d_cl_o \
         image_sample_b_cl_o image_sample_c_cl_o image_sample_c_d_cl_o image_sample_c_b_cl_o",
    ),
    (
        84,
        "image_sample_c_d_cl_g16 image_sample_d_cl_o_g16 image_sample_c_d_cl_o_g16",
    ),
    (
        95,
        "image_sample_d_cl_g16 image_gather4_cl image_gather4_b_cl image_gather4_c_cl \
         image_gather4_c_l image_gather4_c_b image_gather4_c_b_cl",
    ),
    (144, "image_gather4h"),
];

const DS: Names = &[
    (
        24,
        "ds_gws_sema_release_all ds_gws_init ds_gws_sema_v ds_gws_sema_br ds_gws_sema_p \
         ds_gws_barrier",
    ),
    (63, "ds_ordered_count"),
    (122, "ds_add_gs_reg_rtn ds_sub_gs_reg_rtn"),
    (173, "ds_bvh_stack_rtn_b32"),
];

const INTERPOLATION: Names = &[(
    0,
    "v_interp_p10_f32 v_interp_p2_f32 v_interp_p10_f16_f32 v_interp_p2_f16_f32 \
     v_interp_p10_rtz_f16_f32 v_interp_p2_rtz_f16_f32",
)];

pub(super) fn decode(word: u32) -> Option<Decoded> {
    const GRAPHICS: &str = "the emulator has no graphics, images or ray tracing";
    const SHARED: &str = "the emulator has no global data share, wave sync or ray tracing";
    let (names, opcode, reason): (Names, _, _) = match field(word, 24, 8) {
        0xcd => (INTERPOLATION, field(word, 16, 7), GRAPHICS),
        0xce => (
            &[(0, "lds_param_load lds_direct_load")],
            field(word, 20, 2),
            GRAPHICS,
        ),
        0xd8..=0xdb => (DS, field(word, 18, 8), SHARED),
        0xf0..=0xf3 => (IMAGE, field(word, 18, 8), GRAPHICS),
        0xf8..=0xfb => (&[(0, "exp")], 0, GRAPHICS),
        _ => return None,
    };
    let &(first, run) = names.iter().rfind(|&&(first, _)| first <= opcode)?;
    let name = run.split(' ').nth((opcode - first) as usize)?;
    Some((name, Err(reason)))
}
