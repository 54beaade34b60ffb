#include <torch/torch.h>

#include <torch/script.h>

#include <iostream>
#include <string>
#include <vector>

namespace {

void print(const std::string& label, const torch::Tensor& tensor) {
  const auto values = tensor.flatten().to(torch::kDouble);
  std::cout << label << ":";
  for (int64_t i = 0; i < values.numel(); ++i) {
    std::cout << " " << values[i].item<double>();
  }
  std::cout << "\n";
}

void multiply() {
  const auto a = torch::arange(1, 5, torch::kFloat).reshape({2, 2});
  const auto b = torch::arange(5, 9, torch::kFloat).reshape({2, 2});
  print("product", torch::matmul(a, b));
}

// Runs a TorchScript model on a tensor of ones.
void run_model(const std::string& path, const std::vector<int64_t>& shape) {
  torch::NoGradGuard no_grad;
  auto model = torch::jit::load(path);
  model.eval();
  print("output", model.forward({torch::ones(shape)}).toTensor());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  try {
    if (args.empty()) {
      multiply();
    } else if (args[0] == "--version") {
      std::cout << "@NAME@ " APP_VERSION " (LibTorch " APP_TORCH_VERSION ")\n";
    } else if (args[0] == "--help") {
      std::cout << "usage: @NAME@ [--version | MODEL.pt [SIZE...]]\n"
                   "The sizes are the input's shape: 1 3 224 224 if none is given.\n";
    } else {
      std::vector<int64_t> shape;
      for (size_t i = 1; i < args.size(); ++i) {
        shape.push_back(std::stoll(args[i]));
      }
      run_model(args[0], shape.empty() ? std::vector<int64_t>{1, 3, 224, 224} : shape);
    }
  } catch (const c10::Error& error) {
    std::cerr << "error: " << error.what_without_backtrace() << "\n";
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
