__declspec(dllexport) int one() { return 1; }
