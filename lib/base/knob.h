#include <stdlib.h>
#define KNOB(name, usual) __extension__({ static double v = -1e300; if (v == -1e300) v = getenv("K_" #name) ? atof(getenv("K_" #name)) : (usual); v; })
