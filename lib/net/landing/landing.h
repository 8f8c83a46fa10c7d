/*
 * Where a peer's recording becomes a file, whatever protocol brought it. It feeds the sink of a
 * local recording, so the file is as safe as that one's, and no byte of its structure is the
 * peer's. Until it is finished, the file is marked as cut. It is for one thread.
 */
#pragma once

#include "session/file-sink.h"

/* Each CPU of each buffer holds back a chunk; together they stay within this. */
#define LANDING_MEMORY GiB
/* The most that a kill of the receiver costs. */
#define LANDING_FLUSH_PERIOD (250 * NSEC_PER_MSEC)

struct landing_config {
	struct file_sink_config file;
	uint64_t max_size; /* or 0 */
	const struct notifier *notifier;
	/* Optional. Adds the receiver's own options to the peer's, or replaces some. */
	struct error *(*amend)(void *context, struct metadata *metadata);
	void *context;
};

struct landing;

/* Takes the contents of @metadata. @config is copied, with its path. No existing file changes. */
must_check struct error *landing_create(const struct landing_config *config,
					struct metadata *metadata, struct landing **out);
/* The file takes its name. Without this, the end leaves nothing. It may be called again. */
must_check struct error *landing_publish(struct landing *landing);
/* Takes the options of @news, and those of its parts that are not empty. */
must_check struct error *landing_update(struct landing *landing, struct metadata *news);
/* What amend() adds has changed. */
must_check struct error *landing_refresh(struct landing *landing);

/* Whole pages. Fails with ERR_LIMIT once the file is over its size. */
must_check struct error *landing_add(struct landing *landing, uint32_t buffer, uint32_t cpu,
				     const void *pages, size_t len);
/* Call it often; it writes what is held back when that is due. */
must_check struct error *landing_tick(struct landing *landing);
/* After a failure too. @cut is NULL if all has arrived, and otherwise the reason. */
must_check struct error *landing_finish(struct landing *landing, const struct error *cut);
void landing_destroy(struct landing *landing);
DEFINE_SCOPED(landing, landing_destroy);

const struct metadata *landing_metadata(const struct landing *landing);

/* All zeroes is nothing yet. */
struct landing_totals {
	uint64_t events;
	uint64_t lost; /* as the pages say; one for each loss that has no count */
	struct sink_totals file;
};

struct landing_totals landing_totals(const struct landing *landing);
/* Appends "PATH: 12 events, 1.5 MiB, none lost". */
void landing_describe(const struct landing *landing, struct buf *line);
const char *landing_path(const struct landing *landing);
bool landing_is_published(const struct landing *landing);
