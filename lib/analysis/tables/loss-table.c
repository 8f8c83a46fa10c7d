// SPDX-License-Identifier: MIT
/* loss, and the warnings for a reader of the other tables. No filter hides a loss. */
#include "analysis/losses.h"
#include "analysis/tables/rows.h"

struct loss_row {
	struct row_head head;
	int64_t dur, count;
	const char *kind, *instance;
};

struct loss_sink {
	struct table_sink base;
	uint64_t counted; /* in the gaps so far */
};

enum loss_kind {
	GAP,
	OFF,
	OVERWRITTEN,
	DROPPED,
	DAMAGE,
	CUT
};

static const char *const kinds[] = {
	[GAP] = "gap",	       [OFF] = "off",	    [OVERWRITTEN] = "overwritten",
	[DROPPED] = "dropped", [DAMAGE] = "damage", [CUT] = "cut",
};

static const struct column columns[] = {
	TS_COLUMN(NULLABLE),
	COLUMN(struct loss_row, dur, FROM_INT64, NULLABLE),
	CPU_COLUMN(NULLABLE),
	COLUMN(struct loss_row, count, FROM_INT64, NULLABLE),
	COLUMN(struct loss_row, kind, FROM_STRING, ONE_OF(kinds)),
	COLUMN(struct loss_row, instance, FROM_STRING, NULLABLE),
};

static struct error *add_loss(const struct table_sink *self, struct loss_row loss)
{
	struct loss_row *row;

	TRY(row_add(self, loss.head, sizeof(loss), (void **)&row));
	if (row)
		*row = loss;
	return NULL;
}

static struct error *add_gap(struct interval_sink *sink, const struct interval *gap)
{
	struct loss_sink *self = TABLE_SINK_STATE(sink, struct loss_sink);
	const struct stream_state *stream = gap->stream;
	bool is_off = stream->ends_switched_off && gap->flags & INTERVAL_UNFINISHED;

	self->counted += MAX(gap->lost, 0);
	if (!stream->cpu->is_chosen)
		return NULL;
	return add_loss(&self->base, (struct loss_row){ { (int64_t)gap->start, stream->source,
							  (int32_t)stream->cpu->number },
							(int64_t)gap->duration,
							gap->lost > 0 ? gap->lost : NULL_INT64,
							kinds[is_off ? OFF : GAP],
							stream->source->buffer->info.name });
}

/* The kernel's total less the gaps' counts. Only a scan of the whole file has seen all of those. */
static uint64_t count_rest(const struct loss_sink *self)
{
	const struct trace *trace = self->base.file->trace;
	struct time_window window = self->base.writer->all->tables->options.window;
	uint64_t total = count_overwritten(trace->file);

	if (window.from || window.to != UINT64_MAX || trace->is_one_of_boots)
		return 0;
	return total - MIN(total, self->counted);
}

/* The losses that belong to no one CPU. */
static struct error *finish(struct table_sink *self)
{
	const struct analysis *analysis = self->file->analysis;
	const struct trace *trace = self->file->trace;
	const struct stream_state *stream = analysis->streams;
	const struct stream_state *end = stream + analysis->stream_count;
	int64_t unmarked = (int64_t)count_unmarked_losses(trace->file);
	int64_t rest = (int64_t)count_rest((struct loss_sink *)self);

	while (stream < end && stream->file != self->file)
		stream++;
	if (stream == end || trace_repeats_file(trace))
		return NULL;

	struct row_head whenever = { NULL_INT64, stream->source, NULL_INT32 };
	struct row_head last = { (int64_t)self->file->last_ts, stream->source, NULL_INT32 };

	if (rest)
		TRY(add_loss(self,
			     (struct loss_row){ whenever, NULL_INT64, rest, kinds[OVERWRITTEN] }));
	if (unmarked)
		TRY(add_loss(self,
			     (struct loss_row){ whenever, NULL_INT64, unmarked, kinds[DROPPED] }));
	if (trace->file->incomplete)
		TRY(add_loss(self,
			     (struct loss_row){ whenever, NULL_INT64, NULL_INT64, kinds[DAMAGE] }));
	if (!stream_of_missing_end(analysis->scan->timeline, stream->source->trace_index))
		return NULL;
	return add_loss(self, (struct loss_row){ last, NULL_INT64, NULL_INT64, kinds[CUT] });
}

const struct derived_table loss_table = {
	"loss",
	"events that are missing from the trace",
	COLUMNS(columns),
	.row_size = sizeof(struct loss_row),
	.state_size = sizeof(struct loss_sink),
	.sink = { KIND_BIT(INTERVAL_GAP), INTERVAL_ANY_FLAGS, add_gap },
	.finish = finish,
};

void table_losses_merge(struct table_losses *into, const struct table_losses *other)
{
	into->lost = MAX(into->lost, other->lost);
	into->has_uncounted |= other->has_uncounted;
	into->damaged = into->damaged ?: other->damaged;
}

struct error *tables_check_whole(const struct tables *tables, const struct table_losses *losses,
				 const struct notifier *notifier)
{
	uint64_t overwritten = 0;

	for (size_t i = 0; i < tables->trace_count; i++) {
		if (trace_repeats_file(tables->traces[i]))
			continue;
		warn_of_unmarked_losses(tables->traces[i]->file, notifier);
		overwritten += count_overwritten(tables->traces[i]->file);
	}

	unsigned long long lost = MAX(losses->lost, overwritten);

	if (lost)
		notify(notifier, NOTICE_WARNING,
		       "the trace is not whole: events were lost (%s%llu); the table loss says where",
		       losses->has_uncounted ? "at least " : "", lost);
	else if (losses->has_uncounted)
		notify(notifier, NOTICE_WARNING,
		       "the trace is not whole: events are missing; the table loss says where");
	if (losses->damaged)
		return trace_damage_error(losses->damaged);
	for (size_t i = 0; i < tables->trace_count; i++)
		TRY(trace_check_whole(tables->traces[i]));
	return NULL;
}
