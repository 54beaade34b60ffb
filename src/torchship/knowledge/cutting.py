"""What cutting has to know of PyTorch's code. Read from 2.6.0's source and its linker map."""

# TORCH_LIBRARY_IMPL's initialiser. The namespace `_` is a fallback for all operators, and has to stay.
KERNEL_INITIALISER = rb"\?\?__ETORCH_LIBRARY_IMPL_static_init_(?!__)"
# m.impl("name", kernel); on any number of lines, without a lambda's body and outside a macro.
KERNEL_STATEMENT = r'\bm\.impl\(\s*(?:TORCH_SELECTIVE_NAME\(\s*)?"(?:\w+::)?([\w.]+)"([^;{}#\\]*\))\s*;'
# at::_ops::add_Tensor::call, through which C++ code enters the dispatcher.
OPERATOR_CALL = rb"\?(?:call|redispatch)@(\w+)@_ops@at@@"

# Parts that register themselves, and so keep kernels that no operator needs. Each goes unless its data is in use.
OPTIONAL_PARTS = (
    "/torch/csrc/jit/runtime/static/",
    "/torch/csrc/lazy/",
    "/aten/src/aten/nnapi/",
    "/torch/csrc/inductor/",
    "/torch/csrc/jit/tensorexpr/external_functions",
)

# One kernel calls MKL for every type, and each type brings megabytes of code for every CPU.
MATRIX_ROUTINES = {
    "Double": ("dgemm_", "dgemv_", "cblas_dgemm", "cblas_dgemm_batch"),
    "ComplexFloat": ("cgemm_", "cblas_cgemm", "cblas_cgemm_batch"),
    "ComplexDouble": ("zgemm_", "cblas_zgemm", "cblas_zgemm_batch"),
    "BFloat16": ("cblas_gemm_bf16bf16f32",),
    "Half": ("cblas_gemm_f16f16f32",),
}

SAMPLE_SECONDS = 600
