/* To be included first by a file whose functions run on the program's stack. */
#pragma once

/* What these passes keep at hand gets spilled. Clang, and so clang-tidy, knows none of them. */
#ifndef __clang__
#pragma GCC optimize("no-tree-pre", "no-ivopts", "no-move-loop-invariants")
#endif
