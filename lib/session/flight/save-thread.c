// SPDX-License-Identifier: MIT
#include "session/flight/save-thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "format/recording-info.h"
#include "session/housekeeping.h"

/* Returns NULL when the thread is to end. */
static struct save *await_save(struct save_thread *save_thread)
{
	struct save_transport *transport = save_thread->config->transport;

	if (!transport || !transport->retry)
		return TEMP_FAILURE_RETRY(sem_wait(&save_thread->has_work)) ? NULL
									    : save_thread->save;
	for (;; transport->retry(transport)) {
		const struct timespec due = clock_timespec(clock_now_ns() + SAVE_RETRY_PERIOD);

		if (!sem_clockwait(&save_thread->has_work, CLOCK_MONOTONIC, &due))
			return save_thread->save;
	}
}

static void write_saves(struct worker *worker)
{
	struct save_thread *save_thread = container_of(worker, struct save_thread, worker);

	housekeeping_give_way();
	for (struct save *save; (save = await_save(save_thread));) {
		if (!save->outcome.failure)
			save->outcome.failure =
				save_write(save, save_thread->config, &save_thread->metadata,
					   &save_thread->parts, save_thread->notifier);
		metadata_release(&save_thread->metadata);
		eventfd_write(save_thread->done_fd, 1);
	}
}

struct error *save_thread_create(struct save_thread *save_thread,
				 const struct flight_config *config,
				 const struct notifier *notifier)
{
	*save_thread = (struct save_thread){
		.config = config,
		.notifier = notifier,
		.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.parts.codec.compression = config->format.compression,
	};
	if (save_thread->done_fd < 0)
		return error_os(errno, "eventfd");
	sem_init(&save_thread->has_work, 0, 0);
	TRY(worker_create(&save_thread->worker, "flyrec-save", write_saves));
	worker_start(&save_thread->worker);
	return NULL;
}

struct error *save_thread_prepare(struct save_thread *save_thread, const struct metadata *metadata)
{
	for (enum trace_part part = 0; part < PART_COUNT; part++)
		TRY(packed_parts_refresh(&save_thread->parts, metadata, part, NULL));
	return NULL;
}

void save_thread_begin(struct save_thread *save_thread, struct save *save,
		       const struct metadata *metadata)
{
	if (save_thread->symbols_edition != metadata->symbols_edition) {
		packed_parts_release(&save_thread->parts);
		save_thread->parts =
			(struct packed_parts){ .codec.compression =
						       save_thread->config->format.compression };
		save_thread->symbols_edition = metadata->symbols_edition;
	}
	save->outcome.failure =
		error_first(save->outcome.failure,
			    metadata_copy(metadata, &save_thread->metadata)
				    ?: recording_end_store(&save_thread->metadata, save->to));
	save->state = SAVE_WRITING;
	save_thread->save = save;
	sem_post(&save_thread->has_work);
}

void save_thread_collect(struct save_thread *save_thread, bool waits)
{
	struct pollfd done = { save_thread->done_fd, POLLIN };
	eventfd_t count;

	if (!save_thread->save)
		return;
	if (waits)
		TEMP_FAILURE_RETRY(poll(&done, 1, -1));
	if (!eventfd_read(save_thread->done_fd, &count))
		atomic_exchange(&save_thread->save, NULL)->state = SAVE_ENDED;
}

void save_thread_end(struct save_thread *save_thread)
{
	save_thread_collect(save_thread, true);
	if (save_thread->worker.tid)
		sem_post(&save_thread->has_work);
	worker_join(&save_thread->worker);
	packed_parts_release(&save_thread->parts);
	fd_leave_scope(&save_thread->done_fd);
	*save_thread = (struct save_thread){ .done_fd = -1 };
}
