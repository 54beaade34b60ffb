#include <cstdlib>
static const char* setting = getenv("code of an idle part");
__declspec(dllexport) const char* idle() { return setting; }
