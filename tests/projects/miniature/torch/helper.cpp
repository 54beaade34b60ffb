__declspec(dllexport) const char* exported_by_archive() { return "code of an unused export in an archive"; }
int offset() { return 0; }
