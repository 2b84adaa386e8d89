; It names no triple, processor or code object version.

define amdgpu_kernel void @work(ptr addrspace(1) %ids, ptr addrspace(1) %f, ptr addrspace(1) %d) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %start = mul i32 %group, 64
  %i = add i32 %start, %item
  %lanes = call i32 @llvm.amdgcn.wavefrontsize()
  %thousands = mul i32 %lanes, 1000
  %id = add i32 %thousands, %i
  %id_at = getelementptr i32, ptr addrspace(1) %ids, i32 %i
  store i32 %id, ptr addrspace(1) %id_at
  %f_at = getelementptr float, ptr addrspace(1) %f, i32 %i
  %x = load float, ptr addrspace(1) %f_at
  %root = call float @llvm.sqrt.f32(float %x)
  store float %root, ptr addrspace(1) %f_at
  ;MATHS %global = call i64 @_Z13get_global_idj(i32 0)
  ;MATHS %sine = call float @sinf(float %x)
  ;MATHS %sum = fadd float %sine, %root
  ;MATHS store float %sum, ptr addrspace(1) %f_at
  ;MATHS %d_at = getelementptr double, ptr addrspace(1) %d, i64 %global
  ;MATHS %y = load double, ptr addrspace(1) %d_at
  ;MATHS %power = call double @__ocml_exp_f64(double %y)
  ;MATHS store double %power, ptr addrspace(1) %d_at
  ret void
}

declare i64 @_Z13get_global_idj(i32)
declare float @sinf(float)
declare double @__ocml_exp_f64(double)
