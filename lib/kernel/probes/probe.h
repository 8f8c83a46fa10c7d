/* SPDX-License-Identifier: MIT */
/* Kprobes and uprobes as dynamic events, in a system that belongs to one journal. */
#pragma once

#include <sys/types.h>

#include "kernel/events.h"
#include "kernel/probes/prototypes.h"

/* Each is an event, and a recent kernel waits for an RCU grace period to disable one. */
#define PROBE_MOST_MATCHES 256

/* Each text has a space or a comma before each field. */
struct probe_fields {
	struct buf names;
	struct buf types;	 /* NAME:TYPE */
	struct buf fetches;	 /* as the kernel takes them */
	struct buf print_text;	 /* of the print format, after the kernel's addresses */
	struct buf print_values; /* that go with the text */
};

struct probe_site {
	const char *text; /* the place and the fetches, as the kernel takes them */
	uint64_t offset;  /* in the file of a user probe */
};

struct probe {
	char name[64]; /* of its event */
	const struct probe_spec *spec;
	const char *function; /* demangled; or PROVIDER:NAME */
	dev_t device;	      /* of a user probe's file, as is the inode */
	ino_t inode;
	ARRAY(struct probe_site) sites;
	struct probe_fields fields;
	const char *stack_field; /* NULL unless it is one end of a span */
	uint64_t misses;	 /* calls that the kernel could not handle, when last counted */
	uint64_t new_misses;	 /* those of them that came since the count before */
};

/* All zeroes is empty. Plan them all, pair them, define them, and settle. The journal removes them.
 */
struct probes {
	ARRAY(struct probe) list;
	struct prototypes prototypes;
	ARRAY(int) descriptors; /* of the files that the sites name */
	struct arena strings;
};

struct probe_end {
	const struct probe_spec *spec;
	bool is_filtered;
};

/* Adds a probe for each function that @spec matches. @spec must outlive them. */
must_check struct error *probes_plan(struct probes *probes, const struct tracing *tracing,
				     const struct probe_spec *spec);
/*
 * Where one spec probes a function's entry and the other its return, has the two events make
 * spans, unless the function has such a pair. Returns false if their filters prevent that.
 */
bool probes_pair(struct probes *probes, struct probe_end entries, struct probe_end returns);
/* Makes the events of @spec, which are disabled. */
must_check struct error *probes_define(const struct probes *probes, struct tracing *tracing,
				       const struct probe_spec *spec);
/* Once all are defined, frees what only that needs. */
void probes_settle(struct probes *probes);
void probes_release(struct probes *probes);

/* NULL unless @event is one of them. */
const struct probe *probes_find(const struct probes *probes, const struct tracing *tracing,
				const struct event_name *event);
/* Appends the kernel's format, changed to print enums by name and short numbers with their sign. */
must_check struct error *probe_read_format(const struct probe *probe, const struct tracing *tracing,
					   struct buf *out);
/* Brings the misses of each up to date. Only kprobes have any. */
must_check struct error *probes_count_misses(struct probes *probes, const struct tracing *tracing);
