/* The worst case that a latency tracer has seen. Reading it consumes nothing. */
#pragma once

#include "kernel/instance.h"

/* In microseconds; 0 until there is one. */
must_check struct error *latency_read_worst(const struct instance *instance, uint64_t *us);
/* Appends the kernel's text of it. The tracer may be running. */
must_check struct error *latency_trace_read(const struct instance *instance, struct buf *text);
