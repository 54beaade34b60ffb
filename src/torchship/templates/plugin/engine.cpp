#include <torch/torch.h>

#include "plugin.h"

// No exception and no C++ type may cross into the host, which may have another compiler.
extern "C" __declspec(dllexport) int engine_multiply(const float* a, const float* b, float* product, int size) {
  try {
    const auto view = [size](const float* values) {
      return torch::from_blob(const_cast<float*>(values), {size, size});
    };
    view(product).copy_(torch::matmul(view(a), view(b)));
    return PLUGIN_OK;
  } catch (...) {
    return PLUGIN_FAILED;
  }
}
