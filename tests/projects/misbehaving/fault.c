__declspec(dllexport) void fault(volatile int* where) { *where = 1; }

// The compiler vectorises this with whatever it is allowed to.
__declspec(dllexport) int squares(const int* values, int count) {
  int total = 0;
  for (int i = 0; i < count; ++i) total += values[i] * values[i];
  return total;
}
