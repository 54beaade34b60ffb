#pragma once

#ifdef PLUGIN_BUILD
#define PLUGIN_API __declspec(dllexport)
#else
#define PLUGIN_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum { PLUGIN_OK = 0, PLUGIN_CANNOT_LOAD = 1, PLUGIN_FAILED = 2 };

// Multiplies two square matrices of `size` rows, stored row by row. Do not call it from DllMain.
PLUGIN_API int plugin_multiply(const float* a, const float* b, float* product, int size);

#ifdef __cplusplus
}
#endif
