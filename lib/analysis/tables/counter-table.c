// SPDX-License-Identifier: MIT
/* counter: the readings of --sys, --counter, scriptlets, annotations and trace_marker. */
#include "analysis/tables/rows.h"

struct counter_row {
	struct row_head head;
	const char *name, *unit, *comm;
	double value;
	int64_t delta;
	int32_t tgid;
};

static const struct column columns[] = {
	TS_COLUMN(),
	CPU_COLUMN(NULLABLE),
	PID_COLUMN(NULLABLE),
	COLUMN(struct counter_row, tgid, FROM_INT32, NULLABLE),
	COLUMN(struct counter_row, comm, FROM_STRING, NULLABLE),
	COLUMN(struct counter_row, name, FROM_STRING),
	COLUMN(struct counter_row, value, FROM_REAL),
	COLUMN(struct counter_row, delta, FROM_INT64, NULLABLE),
	COLUMN(struct counter_row, unit, FROM_STRING, NULLABLE),
};

static struct error *add_reading(struct interval_sink *sink, const struct stream_state *stream,
				 const struct decoded_mark *mark)
{
	const struct tasks *tasks = &stream->file->trace->tasks;
	bool has_task = mark->is_per_task;
	struct counter_row *row = NULL;

	if (is_chosen(stream))
		TRY(row_add(TABLE_SINK_STATE(sink, struct table_sink),
			    (struct row_head){ (int64_t)stream->last_ts, stream->source,
					       mark->is_per_cpu ? (int32_t)stream->cpu->number
								: NULL_INT32,
					       has_task ? mark->pid : NULL_INT32 },
			    sizeof(*row), (void **)&row));
	if (!row)
		return NULL;
	row->name = mark->name->text;
	row->unit = *mark->name->unit ? mark->name->unit : NULL;
	row->comm = has_task ? tasks_name(tasks, mark->pid)->text : NULL;
	row->tgid =
		has_task ? tgid_or_null(mark->pid, tasks_process(tasks, mark->pid)) : NULL_INT32;
	row->value = mark->real;
	row->delta = mark->origin == ORIGIN_PERF || mark->origin == ORIGIN_PERF_SWITCH ? mark->delta
										       : NULL_INT64;
	return NULL;
}

const struct derived_table counter_table = {
	"counter",
	"a reading of a counter",
	COLUMNS(columns),
	.source = "--sys or --counter",
	.row_size = sizeof(struct counter_row),
	.sink = { .mark_types = MARK_BIT(MARK_COUNTER), .mark = add_reading },
};
