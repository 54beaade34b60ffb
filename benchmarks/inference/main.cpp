// Prints the median time of a model's forward pass, in milliseconds: timer MODEL.pt SIZE...
#include <torch/script.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

int main(int argc, char** argv) {
  torch::NoGradGuard no_grad;
  auto model = torch::jit::load(argv[1]);
  std::vector<int64_t> shape;
  for (int i = 2; i < argc; ++i) {
    shape.push_back(std::stoll(argv[i]));
  }
  const auto input = torch::ones(shape);
  std::vector<double> times;
  for (int i = 0; i < 41; ++i) {
    const auto start = std::chrono::steady_clock::now();
    model.forward({input});
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  printf("%.4f\n", times[times.size() / 2]);
}
