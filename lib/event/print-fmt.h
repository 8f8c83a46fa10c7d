/* An event's `print fmt`, compiled once into a flat list of operations, with C's meaning. */
#pragma once

#include "base/buf.h"
#include "event/catalog.h"

struct print_program;

/*
 * Also handles the events whose text is not in their own format: bprint and bputs. Fails with
 * ERR_UNSUPPORTED if the format needs what only the kernel has, and with ERR_DAMAGED or ERR_LIMIT
 * if it cannot be parsed; the message names the cause. Call from one thread at a time.
 */
must_check struct error *print_program_compile(struct catalog *catalog,
					       const struct event_format *format,
					       struct print_program **out);

/* Appends the event's text. Safe on any bytes, and from any number of threads. */
void print_program_run(const struct print_program *program, const struct record *record,
		       struct buf *out);

void print_program_free(struct print_program *program);
DEFINE_SCOPED(print_program, print_program_free);
