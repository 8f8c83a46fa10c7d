// SPDX-License-Identifier: MIT
#include "session/live-save.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "format/output-save.h"
#include "format/recording-info.h"
#include "format/writer.h"
#include "session/housekeeping.h"
#include "session/worker.h"

struct job {
	struct job *next;
	char *path;
	struct sink_mark mark;
	uint64_t end_ts;
	struct live_save_outcome outcome;
	uint64_t ends[];
};

struct live_save {
	struct worker worker;
	struct sink *sink;
	const struct sink_context *context;
	struct live_save_listener listener;
	int alarm_fd;
	struct job *waiting; /* oldest first */

	/* These two are the thread's from has_work until is_done. */
	struct job *current;
	struct metadata metadata;
	sem_t has_work;
	sem_t is_done;
};

static void job_free(struct job *job)
{
	if (job)
		free(job->path);
	free(job);
}

DEFINE_SCOPED(job, job_free);

static struct error *write_copy(void *context, int fd)
{
	struct live_save *live_save = context;
	const struct sink_mark *mark = &live_save->current->mark;
	scoped(writer) struct writer *writer = NULL;

	TRY(writer_create(fd, &live_save->metadata, mark->format, NULL, &writer));
	TRY(live_save->sink->ops->copy(live_save->sink, mark, writer));
	return writer_finish(writer);
}

static struct error *save_copy(struct live_save *live_save, struct job *job)
{
	struct file_contents contents = { write_copy, live_save, job->mark.least_size };
	scoped(output_file) struct output_file *output = NULL;

	TRY(output_file_open(job->path, job->mark.owner, live_save->context->notifier, &output));
	if (output->discards)
		return NULL;
	return explain_write_error(output_save(output, contents, &job->outcome.size), job->path);
}

static struct error *save(struct live_save *live_save, struct job *job)
{
	return job->path ? save_copy(live_save, job) : live_save->sink->ops->sync(live_save->sink);
}

static void write_saves(struct worker *worker)
{
	struct live_save *live_save = container_of(worker, struct live_save, worker);

	housekeeping_give_way();
	while (!TEMP_FAILURE_RETRY(sem_wait(&live_save->has_work)) && live_save->current) {
		struct job *job = live_save->current;

		if (!job->outcome.failure)
			job->outcome.failure = save(live_save, job);
		metadata_release(&live_save->metadata);
		sem_post(&live_save->is_done);
		eventfd_write(live_save->alarm_fd, 1);
	}
}

struct error *live_save_create(struct sink *sink, const struct sink_context *context,
			       struct live_save_listener listener, int alarm_fd,
			       struct live_save **out)
{
	auto_free struct live_save *live_save = malloc(sizeof(*live_save));

	if (!live_save)
		return error_nomem();
	*live_save = (struct live_save){
		.sink = sink, .context = context, .listener = listener, .alarm_fd = alarm_fd
	};
	sem_init(&live_save->has_work, 0, 0);
	sem_init(&live_save->is_done, 0, 0);
	TRY(worker_create(&live_save->worker, "flyrec-save", write_saves));
	worker_start(&live_save->worker);
	*out = take_ptr(&live_save);
	return NULL;
}

pid_t live_save_tid(const struct live_save *live_save)
{
	return live_save->worker.tid;
}

/* The metadata is copied only now, so that saves that wait take no memory. */
static void begin_next(struct live_save *live_save)
{
	struct job *job = live_save->waiting;

	if (live_save->current || !job)
		return;
	live_save->waiting = job->next;
	live_save->current = job;
	live_save->metadata = (struct metadata){ 0 };
	if (job->path)
		job->outcome.failure =
			metadata_copy(live_save->context->metadata, &live_save->metadata)
				?: recording_end_store(&live_save->metadata, job->end_ts);
	metadata_remove_options(&live_save->metadata, ID_SPOOL);
	/* A save is complete as it is, though the recording goes on. */
	metadata_remove_options(&live_save->metadata, ID_CUT);
	sem_post(&live_save->has_work);
}

struct error *live_save_ask(struct live_save *live_save, const char *path, uint64_t end_ts,
			    uint64_t request_id)
{
	struct sink *sink = live_save->sink;
	scoped(job) struct job *job =
		calloc(1, sizeof(*job) + live_save->context->stream_count * sizeof(*job->ends));

	if (!job)
		return error_nomem();
	job->mark.ends = job->ends;
	job->end_ts = end_ts;
	job->outcome.request_id = request_id;
	TRY(sink->ops->mark(sink, path, &job->mark));
	if (job->mark.is_in_output) {
		job->outcome.size = sink->ops->totals(sink).stored;
	} else {
		job->outcome.path = job->path = strdup(path);
		if (!job->path)
			return error_nomem();
	}

	struct job **last = &live_save->waiting;

	while (*last)
		last = &(*last)->next;
	*last = take_ptr(&job);
	begin_next(live_save);
	return NULL;
}

void live_save_dispatch(struct live_save *live_save, bool waits)
{
	while (live_save && live_save->current &&
	       !TEMP_FAILURE_RETRY(waits ? sem_wait(&live_save->is_done)
					 : sem_trywait(&live_save->is_done))) {
		scoped(job) struct job *job = take_ptr(&live_save->current);

		live_save->listener.on_saved(live_save->listener.context, &job->outcome);
		begin_next(live_save);
	}
}

void live_save_destroy(struct live_save *live_save)
{
	if (!live_save)
		return;
	live_save_dispatch(live_save, true);
	sem_post(&live_save->has_work);
	worker_join(&live_save->worker);
	free(live_save);
}
