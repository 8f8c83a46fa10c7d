/* The kernel's symbols. */
#pragma once

#include "kernel/tracing.h"

/* The kernel decides on opening whether to show addresses, so @lift lasts only that long. */
must_check struct error *kallsyms_open(struct tracing *tracing, bool lift, int *fd);
/* Whether every address in @text is zero. */
bool kallsyms_are_hidden(const char *text, size_t len);
