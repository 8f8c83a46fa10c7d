/* What the files of the extract source share. */
#pragma once

#include "sources/extract.h"
#include "sources/extract/stream.h"

struct extract_buffer {
	struct instance instance;
	enum extract_part part;
	const char *swapped_with;
	bool is_running; /* new events may be pushing the old ones out */
};

struct extract_source {
	struct source source;
	const struct extract_config *config;
	struct extract_findings *findings;
	struct source_context context;

	struct tracing tracing;
	ARRAY(struct extract_buffer) buffers;
	struct buf saved_cmdlines; /* as they were at the start */
	bool lacks_formats;
	int kallsyms_fd;
};

/* latency.c */
must_check struct error *extract_check_text_options(const struct extract_config *config);
must_check struct error *extract_latency(struct extract_source *extract, struct instance *instance);

/* describe.c */
/* Before the events are taken, and as little as a file needs if they are in danger. */
must_check struct error *extract_describe_first(struct extract_source *extract);
must_check struct error *extract_describe_last(struct extract_source *extract);
