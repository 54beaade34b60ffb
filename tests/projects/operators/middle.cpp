#ifdef EXPORT
__declspec(dllexport) int exported() { return 0; }
#else
int unused() { return 0; }
#endif
