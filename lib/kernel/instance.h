/* SPDX-License-Identifier: MIT */
/* One ring buffer and its settings: the top buffer, or an instance. */
#pragma once

#include <limits.h>

#include "kernel/tracing.h"

struct instance {
	struct tracing *tracing;
	char name[NAME_MAX + 1]; /* "" for the top buffer */
	int dir;		 /* locked, while the buffer is claimed */
	int switch_fd;		 /* tracing_on */
	bool is_ours;		 /* it will be removed, so its settings need no restoring */
	bool may_stay;		 /* even if it is ours, so its settings are saved too */
	bool replaces_commands;	 /* a trigger or function command takes an older one's place */
};

#define INSTANCE_CLOSED ((struct instance){ .dir = -1, .switch_fd = -1 })

/* Why a buffer cannot be claimed. */
enum instance_use {
	INSTANCE_FREE,
	INSTANCE_HELD,
	INSTANCE_HAS_TRACER,
	INSTANCE_HAS_EVENTS,
	INSTANCE_HAS_READER,   /* which only instance_claim() looks for */
	INSTANCE_HAS_UNSAVED,  /* the same: the events of a killed recording */
	INSTANCE_HAS_SNAPSHOT, /* which matters only to a latency tracer */
};

must_check struct error *instance_check_name(const char *name);
bool instance_exists(const struct tracing *tracing, const char *name);

/*
 * Makes an instance, with tracing off, that the journal will remove. Close @instance even after
 * a failure, as with instance_open().
 */
must_check struct error *instance_create(struct instance *instance, struct tracing *tracing,
					 const char *name);
/* Opens an existing buffer, whoever uses it, and changes nothing. */
must_check struct error *instance_open(struct instance *instance, struct tracing *tracing,
				       const char *name);
/* Keeps other flyrecs out of the open buffer, unless one *@is_held it already. */
must_check struct error *instance_lock(struct instance *instance, bool *is_held);
/* Readies instance_switch(), and has the journal restore tracing_on. */
must_check struct error *instance_open_switch(struct instance *instance);
/* The same, and switches tracing off. */
must_check struct error *instance_pause(struct instance *instance);
/* Discards the events and the counts of every CPU, online or not. */
must_check struct error *instance_clear(const struct instance *instance);
/* The same, if there are any, in a buffer that is about to be used. */
must_check struct error *instance_empty(struct instance *instance);
/*
 * Sets *@use. If it is free, keeps other flyrecs out of the open buffer, stops and empties it. A
 * trace that is stopped and has been read to its end leaves it free: the journal keeps its setup.
 */
must_check struct error *instance_claim(struct instance *instance, enum instance_use *use);
must_check struct error *instance_find_use(const struct instance *instance, enum instance_use *use);
/* Whether tracing is on, and an event or a tracer is enabled. */
must_check struct error *instance_is_running(const struct instance *instance, bool *is_running);
/* Lets go of the files that would keep the instance from being removed, but not of the claim. */
void instance_unpin(struct instance *instance);
void instance_close(struct instance *instance);

/* The path of @file from the top of tracefs. */
struct short_text instance_path(const struct instance *instance, const char *file);
/* The same for the buffer with this @name, which need not be open. */
struct short_text buffer_path(const char *name, const char *file);
/* Has the journal restore @file. */
must_check struct error *instance_save(struct instance *instance, const char *file);
/* Saves and writes @file, unless it has that @value already. */
must_check struct error *instance_set(struct instance *instance, const char *file,
				      const char *value);
/* The same, for a file that some kernels lack. */
must_check struct error *instance_set_if_present(struct instance *instance, const char *file,
						 const char *value);
/* Appends @line to @file, and has the journal take it out. A refusal has the kernel's reason. */
must_check struct error *instance_add_command(struct instance *instance, const char *file,
					      const char *line);
/* Only appends, to the @file of the buffer @dir. */
must_check struct error *command_append(int dir, const char *file, const char *line);

/* One write. */
must_check struct error *instance_switch(struct instance *instance, bool on);
/* One read. True if there is no telling. */
bool instance_is_on(const struct instance *instance);

/*
 * Gives a buffer that was never used its real size. On Linux 6.1 this is the top buffer's, and
 * setting any instance's size or tracer first would leave the top one at 7 KiB for good.
 */
must_check struct error *instance_expand(struct instance *instance);
/* Bytes for each CPU. */
must_check struct error *instance_resize(struct instance *instance, uint64_t size);
must_check struct error *instance_set_page_size(struct instance *instance, uint64_t size);
must_check struct error *instance_page_size(const struct instance *instance, uint32_t *size);
/* CPUs that the machine cannot have are left out. */
must_check struct error *instance_set_cpus(struct instance *instance, const struct cpu_set *cpus);
