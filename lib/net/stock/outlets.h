/* Sends pages as trace-cmd takes them: bare, on one connection for each CPU. */
#pragma once

#include "format/compression.h"
#include "net/carrier.h"
#include "net/stock/message.h"

struct outlets_config {
	const struct patience *patience;
	struct file_format format;
	uint64_t cpu_cap; /* keep each CPU's newest pages here, and send them only at the end */
	bool uses_datagrams;
	/* The held command, whose name is still the recorder's. No names can be sent later. */
	pid_t workload;
	const char *workload_name;
};

struct outlets;

/* @config is copied, and @metadata borrowed. The carrier's destroy() ends it. */
must_check struct error *outlets_create(const struct outlets_config *config,
					const struct metadata *metadata, struct outlets **out);
struct carrier *outlets_carrier(struct outlets *outlets);

/* Sends the start of a file whose top buffer is that @buffer. */
must_check struct error *outlets_describe(struct outlets *outlets, uint32_t buffer,
					  struct connection *control);
/* The place of a CPU's connection, which holds -1 until the caller has made that. */
int *outlets_fd(struct outlets *outlets, uint32_t buffer, uint32_t cpu);
/* Takes a listener's connection, to watch it, and to send CLOSE once the pages have arrived. */
must_check struct error *outlets_adopt_control(struct outlets *outlets, struct connection *control);
