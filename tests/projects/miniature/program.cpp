// Uses operators.dll. The argument is a model, which stands for mini::outer, or an operator and a device.
#include <cstring>

namespace at {
class Tensor;
namespace _ops {
struct __declspec(dllimport) of_program { static Tensor call(const Tensor&); };
}
}
extern "C" int run(const char* name, const char* device);
extern "C" const char* seldom();

int main(int argc, char** argv) {
#ifdef GROWN
  seldom();
#endif
  auto volatile never_called = &at::_ops::of_program::call;
  return argc < 2 ? 2 : run(strstr(argv[1], ".pt") ? "mini::outer" : argv[1], argc > 2 ? argv[2] : "cpu");
}
