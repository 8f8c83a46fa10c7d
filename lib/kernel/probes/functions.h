/* SPDX-License-Identifier: MIT */
/* The kernel's functions, as far as they can be probed. */
#pragma once

#include "base/buf.h"
#include "kernel/probes/spec.h"
#include "kernel/tracing.h"

/* After a failure: why the function of @spec cannot be probed, or NULL if that is not known. */
must_check struct error *probe_functions_explain(const struct tracing *tracing,
						 const struct probe_spec *spec);
/* Appends those whose names match @pattern, a regular expression or NULL, with their prototypes. */
must_check struct error *probe_functions_list(const struct tracing *tracing, const char *pattern,
					      bool with_results, struct buf *out);
