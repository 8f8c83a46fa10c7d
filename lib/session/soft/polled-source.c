// SPDX-License-Identifier: MIT
#include "session/soft/polled-source.h"

#include <unistd.h>

struct error *polled_source_open_buffer(struct polled_source *polled,
					const struct soft_buffer_config *config,
					const struct source_context *context,
					struct soft_buffer **out)
{
	struct soft_buffer **last = array_push(&polled->buffers);

	if (!last)
		return error_nomem();
	TRY(soft_buffer_open(config, &polled->source, context, last));
	*out = *last;
	return NULL;
}

struct error *polled_source_create_thread(struct polled_source *polled, const char *name,
					  const struct source_context *context, pid_t *event_id)
{
	TRY(poller_create(&polled->poller, name, context->notifier));
	polled->source.tid = polled->poller.worker.tid;
	if (!event_id)
		return NULL;
	*event_id = pid_map_event_id(context->pid_map, polled->source.tid);
	return task_names_add(context->task_names,
			      (struct task_sighting){ *event_id,
						      pid_map_event_id(context->pid_map, getpid()),
						      TASK_NOW, name });
}

struct error *polled_source_poll_triggers(struct source *source, bool is_readable,
					  struct triggers *triggers)
{
	(void)is_readable;
	array_for_each(buffer, &container_of(source, struct polled_source, source)->buffers)
		TRY(soft_buffer_poll_triggers(*buffer, triggers));
	return NULL;
}

void polled_source_close(struct polled_source *polled)
{
	poller_close(&polled->poller);
	array_for_each(buffer, &polled->buffers)
		soft_buffer_close(*buffer, &polled->source);
	free((void *)polled->buffers.items);
}
