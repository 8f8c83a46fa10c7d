// SPDX-License-Identifier: MIT
/* A thread runs the scan, and hands its batches to the reader through a short queue. */
#include "analysis/tables/table-stream.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"

#define QUEUE_SIZE 2

struct table_stream {
	struct tables *tables;
	struct table_request request;
	pthread_t thread;
	struct table_losses losses; /* the thread's, until it has ended */
	atomic_bool is_closing;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	struct table_batch *queue[QUEUE_SIZE];
	uint64_t put, taken;
	struct table_batch *spare; /* that the reader has given back */
	bool has_ended;
	struct error *failure;
};

void table_batch_free(struct table_batch *batch)
{
	for (uint32_t i = 0; batch && i < batch->column_count; i++)
		vector_release(&batch->vectors[i]);
	free(batch);
}

static struct error *make_batch(void *context, void *state, const struct table_rows *rows)
{
	const struct table_stream *stream = context;
	struct table_batch **batch = state;
	uint32_t count = rows->table->column_count;

	if (!*batch && !(*batch = calloc(1, sizeof(**batch) + count * sizeof(struct vector))))
		return error_nomem();
	(*batch)->count = rows->count;
	(*batch)->column_count = count;
	for (uint32_t i = 0; i < count; i++)
		vector_clear(&(*batch)->vectors[i]);
	return table_rows_to_vectors(rows, stream->request.wanted, (*batch)->vectors);
}

static struct error *queue_batch(void *context, void *state, const struct table_rows *rows)
{
	struct table_stream *stream = context;
	struct table_batch **batch = state;

	(void)rows;
	pthread_mutex_lock(&stream->lock);
	while (stream->put - stream->taken == QUEUE_SIZE && !stream->is_closing)
		pthread_cond_wait(&stream->changed, &stream->lock);
	if (!stream->is_closing) {
		stream->queue[stream->put++ % QUEUE_SIZE] = *batch;
		*batch = take_ptr(&stream->spare);
	}
	pthread_mutex_unlock(&stream->lock);
	pthread_cond_broadcast(&stream->changed);
	return NULL;
}

static void release_state(void *state)
{
	table_batch_free(*(struct table_batch **)state);
}

static bool is_closing(void *context)
{
	return ((struct table_stream *)context)->is_closing;
}

static void *run_scan(void *context)
{
	static const struct table_consumer consumer = { sizeof(struct table_batch *), make_batch,
							queue_batch, release_state, is_closing };
	struct table_stream *stream = context;
	struct error *err =
		tables_scan(stream->tables, &stream->request, &consumer, stream, &stream->losses);

	pthread_mutex_lock(&stream->lock);
	stream->failure = err;
	stream->has_ended = true;
	pthread_mutex_unlock(&stream->lock);
	pthread_cond_broadcast(&stream->changed);
	return NULL;
}

struct error *table_stream_open(struct tables *tables, const struct table_request *request,
				struct table_stream **out)
{
	auto_free struct table_stream *stream = malloc(sizeof(*stream));
	sigset_t all, before;

	if (!stream)
		return error_nomem();
	*stream = (struct table_stream){ tables, *request, .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER };
	/* Signals are for the program's own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int errnum = pthread_create(&stream->thread, NULL, run_scan, stream);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (errnum)
		return error_advise(error_os(errnum, "cannot start a thread"),
				    "memory is short, or a limit on threads has been reached");
	*out = take_ptr(&stream);
	return NULL;
}

static bool is_ready(const struct table_stream *stream)
{
	return stream->put != stream->taken || stream->has_ended;
}

bool table_stream_wait(struct table_stream *stream, uint64_t timeout)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + timeout);

	pthread_mutex_lock(&stream->lock);
	while (!is_ready(stream) &&
	       !pthread_cond_clockwait(&stream->changed, &stream->lock, CLOCK_MONOTONIC, &deadline))
		;

	bool result = is_ready(stream);

	pthread_mutex_unlock(&stream->lock);
	return result;
}

struct error *table_stream_next(struct table_stream *stream, struct table_batch **batch)
{
	scoped(table_batch) struct table_batch *old = take_ptr(batch);

	pthread_mutex_lock(&stream->lock);
	if (!stream->spare)
		stream->spare = take_ptr(&old);
	while (!is_ready(stream))
		pthread_cond_wait(&stream->changed, &stream->lock);
	if (stream->put != stream->taken)
		*batch = stream->queue[stream->taken++ % QUEUE_SIZE];
	pthread_mutex_unlock(&stream->lock);
	pthread_cond_broadcast(&stream->changed);
	return *batch ? NULL : error_copy(stream->failure);
}

void table_stream_close(struct table_stream *stream, struct table_losses *losses)
{
	if (!stream)
		return;
	pthread_mutex_lock(&stream->lock);
	stream->is_closing = true;
	pthread_mutex_unlock(&stream->lock);
	pthread_cond_broadcast(&stream->changed);
	pthread_join(stream->thread, NULL);
	table_losses_merge(losses, &stream->losses);
	while (stream->taken != stream->put)
		table_batch_free(stream->queue[stream->taken++ % QUEUE_SIZE]);
	table_batch_free(stream->spare);
	error_free(stream->failure);
	free(stream);
}
