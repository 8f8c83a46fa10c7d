/* SPDX-License-Identifier: MIT */
/* What the kinds of probe share while they are planned. Only this directory includes it. */
#pragma once

#include "kernel/probes/binary.h"
#include "kernel/probes/probe.h"

#define PROBE_ADDRESS_TYPE (sizeof(long) == 8 ? "x64" : "x32")

/* One spec, while it is turned into probes. */
struct probe_definition {
	struct probes *probes;
	const struct probe_spec *spec;
	const char *syntax; /* tracefs's README, which lists what this kernel's probes take */
	const struct notifier *notifier;
	const struct prototype *prototype; /* or NULL */
	struct binary binary;
	struct error *skipped; /* why the first match of a glob that cannot be probed cannot */
	size_t probe_count;
};

void probe_fetch_release(struct probe_fetch *fetch);
#define auto_probe_fetch __attribute__((cleanup(probe_fetch_release)))
void probe_fields_release(struct probe_fields *fields);
#define auto_probe_fields __attribute__((cleanup(probe_fields_release)))

/* fields.c */
must_check struct error *probe_fields_add(const struct probe_definition *definition,
					  const struct probe_argument *argument,
					  struct probe_fetch *fetch, struct probe_fields *fields);
/* Adds those that the spec asks of a function. With @ignores_list, as if it had no list. */
must_check struct error *probe_fields_of_function(const struct probe_definition *definition,
						  bool ignores_list, struct probe_fields *fields);

/* probe.c */
void probe_definition_release(struct probe_definition *definition);
/* Adds a probe that is named after @stem, and has no fields and no sites. Earlier ones may move. */
must_check struct error *probe_create(struct probe_definition *definition, const char *stem,
				      const char *function, struct probe **out);
/* Adds a site in the definition's binary. @semaphore is an offset in it too, or 0. */
must_check struct error *probe_add_user_site(struct probe_definition *definition,
					     struct probe *probe, uint64_t offset,
					     uint64_t semaphore, struct probe_fields *fields);

/* uprobe.c and usdt-probe.c */
must_check struct error *uprobe_plan(struct probe_definition *definition);
must_check struct error *usdt_plan(struct probe_definition *definition);
