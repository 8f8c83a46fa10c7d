/*
 * What the events of sources other than ftrace refer to: strings that are written once, and the
 * names of tasks. Any thread may add to it; the session copies it into the metadata.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/map.h"
#include "format/metadata.h"

#define MAX_GLOSSARY_STRINGS (1024 * 1024)

struct glossary {
	pthread_mutex_t lock;
	struct arena arena;
	struct map strings; /* by hash */
	size_t string_count;
	struct buf new_strings; /* lines of the printk formats */
	struct map tasks;	/* by pid */
	bool tasks_changed;
};

#define EMPTY_GLOSSARY ((struct glossary){ PTHREAD_MUTEX_INITIALIZER })

/*
 * Sets *@address to what an OWN_STRING field must hold for readers to print @text. Quotes,
 * backslashes and control characters become '_'.
 */
must_check struct error *glossary_string(struct glossary *glossary, const char *text,
					 uint64_t *address);
/* Used only where no source names every task. */
must_check struct error *glossary_task(struct glossary *glossary, pid_t pid, const char *name);

must_check struct error *glossary_publish(struct glossary *glossary, bool with_tasks,
					  struct metadata *metadata, bool *changed);
void glossary_release(struct glossary *glossary);
