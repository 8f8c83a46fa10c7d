/* SPDX-License-Identifier: MIT */
/*
 * What a trace.dat says of the kernel, in the forms that trace-cmd's readers expect. @dir is
 * tracefs, or a copy of it. None of this changes a setting or consumes an event.
 */
#pragma once

#include "format/block-devices.h"
#include "format/metadata.h"
#include "kernel/events.h"
#include "kernel/trace-clock.h"

/* The layout of pages and events, and with it the size of the kernel's long. */
must_check struct error *collect_headers(int dir, struct metadata *metadata);

must_check struct error *collect_format(int dir, const struct event_name *event,
					struct metadata *metadata);
/* Of the events that are enabled in @instance, and the tracers', unless @metadata has them. */
must_check struct error *collect_enabled_formats(const struct instance *instance,
						 struct metadata *metadata);
/* The same for every event under events/. One that goes away meanwhile is left out. */
must_check struct error *collect_all_formats(int dir, struct metadata *metadata);
/* The texts of trace_printk(), and the strings that some events store only the address of. */
must_check struct error *collect_printk_formats(int dir, struct metadata *metadata);

/* Stores the names of the disks that are not @known yet, and adds them to that list. */
must_check struct error *collect_block_devices(struct block_devices *known,
					       struct metadata *metadata);

/* The UNAME and VERSION options. */
must_check struct error *collect_recorder(struct metadata *metadata);
/* The TRACECLOCK option. @dir may be an instance's. */
must_check struct error *collect_clock(int dir, struct metadata *metadata);
/* The DATE option, with which readers print the time of day. */
must_check struct error *collect_date(const struct instance *instance, struct tick_scale scale,
				      struct metadata *metadata);

/*
 * The printk formats and, unless @kallsyms_fd is negative, the symbols. If all their addresses
 * are hidden, it leaves them out and sets *@are_hidden.
 */
must_check struct error *collect_symbols(int dir, int kallsyms_fd, struct metadata *metadata,
					 bool *are_hidden);

/* The CPUSTAT options of @instance. @name is the buffer's in the file: "" for the top one. */
must_check struct error *collect_cpu_stats(const struct instance *instance, const char *name,
					   struct metadata *metadata);
