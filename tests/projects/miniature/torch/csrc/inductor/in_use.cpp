#include <cstdlib>
static const int value = atoi("1");
int unit() { return value; }
