#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>

at::Tensor call(const char* name, const at::Tensor& x);
int offset();
int unit();

namespace at::_ops {
struct of_branch { static at::Tensor call(const at::Tensor&); };
struct __declspec(dllexport) of_program { static at::Tensor call(const at::Tensor&); };
}
