#include <ATen/core/Tensor.h>
#include <torch/library.h>

#define LIBRARY(name) TORCH_LIBRARY(name, m)

LIBRARY(SPACE) {
  m.def("twice", [](const at::Tensor& x) { return x.mul(2); });
}
