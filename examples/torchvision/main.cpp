// Lists torchvision's operators, and runs a TorchScript model that calls one of them.
#include <torch/csrc/jit/runtime/operator.h>
#include <torch/script.h>

#include <iostream>

int main(int argc, char** argv) try {
  for (const auto& op : torch::jit::getAllOperators()) {
    if (op->schema().name().rfind("torchvision::", 0) == 0) {
      std::cout << op->schema().name() << "\n";
    }
  }
  if (argc > 1) {
    // Two boxes in the same place, of which non-maximum suppression keeps one.
    const auto boxes = torch::arange(1, 5, torch::kFloat).repeat({2, 1});
    const auto kept = torch::jit::load(argv[1]).forward({boxes}).toTensor();
    std::cout << "kept " << kept.numel() << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
