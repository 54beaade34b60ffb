// Windows looks for a DLL's imports beside the host's exe, not beside the DLL. So this one has none, and loads
// the engine by its full path, in a way that has the engine's folder searched.
#include "plugin.h"

#include <wchar.h>
#include <windows.h>

extern IMAGE_DOS_HEADER __ImageBase;

static const wchar_t engine_name[] = L"@NAME@_torch.dll";

// The engine is never unloaded: LibTorch's threads and registries outlive any FreeLibrary.
static BOOL CALLBACK load_engine(INIT_ONCE* once, void* unused, void** engine) {
  static wchar_t path[32768];
  const DWORD room = ARRAYSIZE(path) - ARRAYSIZE(engine_name);
  const DWORD length = GetModuleFileNameW((HMODULE)&__ImageBase, path, room);
  wchar_t* last_separator = wcsrchr(path, L'\\');
  if (length == 0 || length == room || !last_separator) {
    return FALSE;
  }
  memcpy(last_separator + 1, engine_name, sizeof engine_name);
  *engine = LoadLibraryExW(path, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  return *engine != NULL;
}

static FARPROC engine_function(const char* name) {
  static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
  void* engine = NULL;
  return InitOnceExecuteOnce(&once, load_engine, NULL, &engine) ? GetProcAddress(engine, name) : NULL;
}

int plugin_multiply(const float* a, const float* b, float* product, int size) {
  typedef int (*Multiply)(const float*, const float*, float*, int);
  const Multiply multiply = (Multiply)engine_function("engine_multiply");
  return multiply ? multiply(a, b, product, size) : PLUGIN_CANNOT_LOAD;
}
