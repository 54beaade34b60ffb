#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_cpu.h>

#include <array>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

using Matrix = std::array<float, 4>;
using Tensor = std::unique_ptr<AtenTensorOpaque, decltype(&aoti_torch_delete_tensor_object)>;

void check(AOTITorchError status, const std::string& what) {
  if (status != AOTI_TORCH_SUCCESS) {
    throw std::runtime_error(what + " failed");
  }
}

// A 2 x 2 tensor that shares the matrix's memory.
Tensor view(Matrix& matrix) {
  const int64_t sizes[] = {2, 2};
  const int64_t strides[] = {2, 1};
  AtenTensorHandle handle = nullptr;
  check(aoti_torch_create_tensor_from_blob(matrix.data(), 2, sizes, strides, 0, aoti_torch_dtype_float32(),
                                           aoti_torch_device_type_cpu(), 0, &handle),
        "creating a tensor");
  return {handle, aoti_torch_delete_tensor_object};
}

void multiply() {
  Matrix a{1, 2, 3, 4};
  Matrix b{5, 6, 7, 8};
  Matrix product{};
  check(aoti_torch_cpu_mm_out(view(product).get(), view(a).get(), view(b).get()), "multiplying");
  std::cout << "product:";
  for (const float value : product) {
    std::cout << " " << value;
  }
  std::cout << "\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc > 1 && std::string(argv[1]) == "--version") {
      std::cout << "@NAME@ " APP_VERSION "\n";
    } else {
      multiply();
    }
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
