#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

void fault(volatile int* where);
int squares(const int* values, int count);

int main(int argc, char** argv) {
  const char* what = argc > 1 ? argv[1] : "";
  if (!strcmp(what, "crash")) fault(NULL);
  if (!strcmp(what, "abort")) abort();
  if (!strcmp(what, "trap")) __builtin_trap();
  if (!strcmp(what, "fail")) return 3;
  if (!strcmp(what, "sleep")) Sleep(INFINITE);
  if (!strcmp(what, "orphan")) _spawnl(_P_NOWAIT, _pgmptr, "child", "sleep", argv[2], NULL);
  if (!strcmp(what, "gap")) GetProcAddress(GetModuleHandleA("kernel32"), "RegisterSysMsgHandler")();
  if (!strcmp(what, "echo")) {
    for (int i = 2; i < argc; ++i) printf("[%s]", argv[i]);
    for (int c; (c = getchar()) != EOF;) putchar(c);
    fputs("no newline", stderr);
    return 0;
  }
  int values[256] = {3, 4};
  printf("%d\n", squares(values, 256));
  return 0;
}
