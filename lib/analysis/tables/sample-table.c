// SPDX-License-Identifier: MIT
/* sample: those of --sample, each with its stack as a list. */
#include "analysis/samples.h"
#include "analysis/tables/rows.h"

struct sample_row {
	struct row_head head;
	const char *comm, *mode;
	int64_t period;
	struct stored_bytes function, stack;
	int32_t tgid;
};

static const char *const modes[] = { [false] = "user", [true] = "kernel" };

static const struct column columns[] = {
	TS_COLUMN(),
	CPU_COLUMN(),
	PID_COLUMN(),
	COLUMN(struct sample_row, tgid, FROM_INT32, NULLABLE),
	COLUMN(struct sample_row, comm, FROM_STRING),
	COLUMN(struct sample_row, function, FROM_STORED, NULLABLE),
	COLUMN(struct sample_row, mode, FROM_STRING, NULLABLE, ONE_OF(modes)),
	COLUMN(struct sample_row, period, FROM_INT64, NULLABLE),
	COLUMN(struct sample_row, stack, FROM_STORED_LIST, .is_list = true),
};

static void set_frames(struct sample_row *row, struct row_writer *writer,
		       const struct scan_event *sample)
{
	struct sample_frames frames = sample_frames_of(sample);
	struct sample_frame frame;

	row->function = row->stack = row_store(writer, "", 0);
	row->mode = NULL;
	while (sample_frames_next(&frames, &frame)) {
		row->function = row_store(writer, frame.name, strnlen(frame.name, frame.len));
		row->stack.len += row->function.len + row_store(writer, "", 1).len;
		row->mode = modes[frame.is_kernel];
	}
}

static struct error *add_sample(struct interval_sink *sink, const struct stream_state *stream,
				const struct scan_event *sample)
{
	const struct table_sink *self = TABLE_SINK_STATE(sink, struct table_sink);
	struct sample_row *row = NULL;

	if (is_chosen(stream))
		TRY(row_add(self,
			    (struct row_head){ (int64_t)sample->record.ts, stream->source,
					       (int32_t)stream->cpu->number, sample->pid },
			    sizeof(*row), (void **)&row));
	if (!row)
		return NULL;
	row->comm = event_task(sample)->text;
	row->tgid =
		tgid_or_null(sample->pid, tasks_process(&self->file->trace->tasks, sample->pid));
	row->period = event_number(sample, SAMPLE_PERIOD) ?: NULL_INT64;
	set_frames(row, self->writer, sample);
	return NULL;
}

const struct derived_table sample_table = {
	"sample",
	"a sample of what a CPU was running",
	COLUMNS(columns),
	.source = "--sample",
	.row_size = sizeof(struct sample_row),
	.sink = { .roles = ROLE_BIT(ROLE_SAMPLE), .event = add_sample },
};
