// SPDX-License-Identifier: MIT
/* Reads an Arrow stream on a thread that Python does not know. test_data_frames.py loads it. */
#include <pthread.h>
#include <stddef.h>

#include "output/arrow/abi.h"

struct reading {
	struct ArrowArrayStream stream;
	int64_t sum;
};

/* It keeps only the first column, and reads that after the rest is gone, as a consumer may. */
static void *add_up(void *argument)
{
	struct reading *reading = argument;
	struct ArrowArrayStream *stream = &reading->stream;
	struct ArrowArray batch;
	int errnum;

	while (!(errnum = stream->get_next(stream, &batch)) && batch.release) {
		struct ArrowArray column = *batch.children[0];

		batch.children[0]->release = NULL;
		batch.release(&batch);
		for (int64_t i = 0; i < column.length; i++)
			reading->sum += ((const int64_t *)column.buffers[1])[i];
		column.release(&column);
	}
	if (errnum)
		reading->sum = -errnum;
	stream->release(stream);
	return NULL;
}

/* The sum of the first column, of 64-bit integers; or a negative errno. It takes the stream. */
int64_t sum_on_another_thread(struct ArrowArrayStream *stream);

int64_t sum_on_another_thread(struct ArrowArrayStream *stream)
{
	struct reading reading = { *stream };
	pthread_t thread;
	int errnum;

	stream->release = NULL;
	errnum = pthread_create(&thread, NULL, add_up, &reading) ?: pthread_join(thread, NULL);
	return errnum ? -errnum : reading.sum;
}
