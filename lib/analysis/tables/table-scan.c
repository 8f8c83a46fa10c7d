// SPDX-License-Identifier: MIT
/*
 * A scan of an event table seeks to its first time, and reads only its CPUs. But a task's name may
 * be in an event that this skips, if the file does not list it. So at the first row with such a
 * name, the scan starts again with every event, and passes over the rows that it has handed out.
 * Derived tables depend on all that came before, so their scans never skip events.
 */
#include "analysis/tables/rows.h"
#include "analysis/turn.h"

/*
 * With more than this waiting in thousands of tables, each hands on what it has. Their buffers grow
 * in step, in several threads' heaps, and so take about four times as much.
 */
#define MOST_UNFINISHED_SIZE (24 * MiB)
/*
 * A thread that fills no batch still waits for its turn, and nobody reads meanwhile. In a scan of
 * all the tables the others are busy formatting, so it reads on for up to this many times as long.
 */
#define ROUNDS_FOR_ALL_TABLES 8

struct event_route {
	const struct event_layout *layout; /* NULL before the first event of the type */
	struct row_writer *writer;	   /* NULL if its table is not wanted */
};

struct derived_sink {
	const struct derived_table *type;
	struct table_sink *state;
};

struct table_scan {
	struct tables *tables;
	const struct table_request *request;
	const struct table_consumer *consumer;
	void *consumer_self;

	bool skips_events;
	bool checks_comms, checks_tgids; /* whether a row that lacks one makes it start again */
	bool must_start_again;
	uint64_t event_rows;   /* so far, with those that were passed over */
	uint64_t rows_to_pass; /* since an earlier attempt has handed them out */
	bool has_ended;
	struct table_losses losses;

	ARRAY(struct trace *) traces;
	struct timeline *timeline;
	struct scan scan;
	const struct cpu_set *chosen_cpus; /* by the user; or NULL */
	struct analysis *analysis;	   /* NULL if no derived table is wanted */
	ARRAY(struct derived_sink) sinks;
	uint64_t last_id;
	ARRAY(struct event_route) routes; /* by event type */
	struct row_writers writers;
};

struct scan_batch {
	struct table_rows *rows; /* or NULL */
	struct error *failure;	 /* of format() */
	void (*release)(void *state);
	max_align_t state[];
};

static bool is_requested(const struct table_scan *self, const struct table *table)
{
	return !self->request->table || self->request->table == table;
}

static never_inline struct error *find_route(struct table_scan *self, const struct event_type *type)
{
	const struct table_file *file = &self->tables->files[type->trace_index];
	const struct event_layout *layout = map_get(&file->layouts, type->id) ?: file->unknown;

	TRY(array_grow_to(&self->routes, (size_t)type->index + 1));
	self->routes.items[type->index].layout = layout;
	if (!is_requested(self, layout->table))
		return NULL;
	self->routes.items[type->index].writer =
		&self->writers.by_table.items[layout->table->index];
	return table_describe(self->tables, layout->table);
}

static void count_loss(struct table_losses *losses, int64_t count)
{
	losses->lost += MAX(count, 0);
	losses->has_uncounted |= count <= 0;
}

static never_inline bool may_lack_names(const struct table_scan *self,
					const struct scan_event *event)
{
	const struct trace *trace = event->stream->trace;

	if (!event->pid)
		return false;
	if (self->checks_comms && !event_task(event)->is_listed)
		return true;
	return self->checks_tgids &&
	       !(trace->tasks.lists_processes && tasks_process(&trace->tasks, event->pid));
}

static always_inline struct error *add_event_row(struct table_scan *self,
						 const struct event_route *route,
						 const struct scan_event *event)
{
	const struct record *record = &event->record;
	struct row_head head = { (int64_t)record->ts, event->stream, (int32_t)record->cpu,
				 event->pid };
	struct event_row *row;

	if (!meets_conditions(&self->request->conditions, &head) ||
	    (unlikely(self->chosen_cpus) && !cpu_set_has(self->chosen_cpus, record->cpu)))
		return NULL;
	if (unlikely(self->skips_events) && may_lack_names(self, event)) {
		self->must_start_again = true;
		return NULL;
	}
	if (unlikely(self->event_rows++ < self->rows_to_pass))
		return NULL;
	TRY(row_push(route->writer, sizeof(*row), (void **)&row));
	row->head = head;
	row->layout = route->layout;
	row->comm = event_task(event)->text;
	row->tgid =
		tgid_or_null(event->pid, tasks_process(&event->stream->trace->tasks, event->pid));
	row->data = row_store(route->writer, record->data, record->size);
	return NULL;
}

static always_inline struct error *take_event(struct table_scan *self,
					      const struct scan_event *event)
{
	uint32_t index = event->type->index;

	if (unlikely(event->record.lost))
		count_loss(&self->losses, event->record.lost);
	if (unlikely(event->type->role == ROLE_LOSS))
		count_loss(&self->losses, event_number(event, LOSS_COUNT));
	if (unlikely(index >= self->routes.count || !self->routes.items[index].layout))
		TRY(find_route(self, event->type));
	if (!self->routes.items[index].writer || !event->is_selected)
		return NULL;
	return add_event_row(self, &self->routes.items[index], event);
}

static struct error *finish(struct table_scan *self)
{
	self->has_ended = true;
	if (self->must_start_again)
		return row_writers_flush(&self->writers);
	TRY(self->analysis ? analysis_finish(self->analysis) : scan_check(&self->scan));
	array_for_each(sink, &self->sinks)
		if (sink->type->finish)
			TRY(sink->type->finish(sink->state));
	/* A loss is marked on the event after it, which may lie past the window. */
	for (size_t i = 0; i < timeline_stream_count(self->timeline); i++)
		if (timeline_stream_record(self->timeline, i)->lost)
			count_loss(&self->losses, timeline_stream_record(self->timeline, i)->lost);
	if (self->analysis)
		marks_warn_of_limit(self->analysis->marks, self->request->notifier);
	return row_writers_flush(&self->writers);
}

static struct error *read_events(struct table_scan *self)
{
	struct analysis *analysis = self->analysis;
	struct scan_event event;

	for (int i = 0; i < EVENTS_PER_TURN && !self->writers.full.count; i++) {
		if (unlikely(self->must_start_again) ||
		    !(analysis ? analysis_next(analysis, &event) : scan_next(&self->scan, &event)))
			return finish(self);
		TRY(take_event(self, &event));
		if (analysis)
			TRY(analysis_feed(analysis, &event));
	}
	return self->writers.unfinished_size > MOST_UNFINISHED_SIZE
		       ? row_writers_flush(&self->writers)
		       : NULL;
}

static struct error *fill_batch(void *context, void *argument, bool *last)
{
	struct table_scan *self = context;
	const struct table_consumer *consumer = self->consumer;
	struct scan_batch *batch = argument;

	batch->release = consumer->release;
	row_writers_recycle(&self->writers, take_ptr(&batch->rows));
	if (consumer->has_had_enough && consumer->has_had_enough(self->consumer_self)) {
		self->must_start_again = false;
		*last = true;
		return NULL;
	}
	for (int left = self->request->table ? 1 : ROUNDS_FOR_ALL_TABLES;
	     left && !self->has_ended && !self->writers.full.count; left--)
		TRY(read_events(self));
	batch->rows = row_writers_take(&self->writers);
	*last = self->has_ended && !self->writers.full.count;
	return NULL;
}

static void format_batch(void *context, void *argument, bool *done)
{
	const struct table_scan *self = context;
	struct scan_batch *batch = argument;

	if (batch->rows && self->consumer->format)
		batch->failure =
			self->consumer->format(self->consumer_self, batch->state, batch->rows);
	*done = true;
}

static struct error *write_batch(void *context, void *argument)
{
	const struct table_scan *self = context;
	struct scan_batch *batch = argument;

	TRY(take_ptr(&batch->failure));
	return batch->rows ? self->consumer->write(self->consumer_self, batch->state, batch->rows)
			   : NULL;
}

static void release_batch(void *argument)
{
	struct scan_batch *batch = argument;

	table_rows_free(batch->rows);
	error_free(batch->failure);
	if (batch->release)
		batch->release(batch->state);
}

static struct error *add_sink(struct table_scan *self, const struct table *table,
			      struct file_state *file)
{
	const struct derived_table *type = table->derived;
	auto_free struct table_sink *state = calloc(1, MAX(type->state_size, sizeof(*state)));

	if (!state)
		return error_nomem();
	*state = (struct table_sink){ type->sink, &self->writers.by_table.items[table->index], file,
				      &self->last_id };
	if (type->start)
		type->start(state, &self->request->conditions);
	TRY(array_append(&self->sinks, (struct derived_sink){ type, state }));
	return analysis_add_sink(file, &take_ptr(&state)->sink);
}

static struct error *start_analysis(struct table_scan *self)
{
	/* Most scans of one table decode no marker, and a task must have one tgid in all scans. */
	const struct analysis_options options = { self->chosen_cpus,
						  .ignores_marker_processes = true };

	array_for_each(table, &self->tables->list) {
		if (!(*table)->derived || !is_requested(self, *table))
			continue;
		if (!self->analysis)
			TRY(analysis_create(&self->scan, &options, &self->analysis));
		TRY(table_describe(self->tables, *table));
		for (size_t i = 0; i < self->traces.count; i++)
			TRY(add_sink(self, *table, &self->analysis->files[i]));
	}
	return NULL;
}

static struct error *start(struct table_scan *self)
{
	const struct tables_options *chosen = &self->tables->options;
	const struct table_conditions *conditions = &self->request->conditions;
	struct timeline_options options = { .align = chosen->align,
					    .window = chosen->window,
					    .progress = self->request->progress };

	for (size_t i = 0; i < self->tables->trace_count; i++) {
		struct trace **trace = array_push(&self->traces);

		if (!trace)
			return error_nomem();
		TRY(trace_reopen(self->tables->traces[i], self->request->notifier, trace));
		TRY(trace_load_processes(*trace));
	}
	self->chosen_cpus = cpu_set_count(&chosen->cpus) ? &chosen->cpus : NULL;
	if (self->skips_events) {
		options.cpus = conditions->cpus ?: self->chosen_cpus;
		options.window.from = MAX(options.window.from, conditions->ts.from);
	}
	if (self->request->table && !self->request->table->derived)
		options.window.to = MIN(options.window.to, conditions->ts.to);
	TRY(timeline_create(self->traces.items, self->traces.count, &options, &self->timeline));
	TRY(error_wrap(scan_start(&self->scan, self->traces.items, self->traces.count,
				  self->timeline, chosen->filters),
		       "-F"));
	TRY(row_writers_init(&self->writers, self->tables, self->request));
	return start_analysis(self);
}

static void table_scan_release(struct table_scan *self)
{
	array_for_each(sink, &self->sinks) {
		if (sink->type->release)
			sink->type->release(sink->state);
		free(sink->state);
	}
	free(self->sinks.items);
	analysis_free(self->analysis);
	row_writers_release(&self->writers);
	free(self->routes.items);
	scan_release(&self->scan);
	timeline_free(self->timeline);
	array_for_each(trace, &self->traces)
		trace_close(*trace);
	free((void *)self->traces.items);
}

/* Reads with a copy of *@plan, which then says whether to start again, and from which row. */
static struct error *attempt(struct table_scan *plan, struct table_losses *losses)
{
	__attribute__((cleanup(table_scan_release))) struct table_scan self = *plan;
	const struct scan_ops ops = { sizeof(struct scan_batch) + plan->consumer->state_size,
				      fill_batch, format_batch, write_batch, release_batch };
	struct error *err = start(&self) ?: scan_run(&self.scan, &ops, &self);

	for (size_t i = 0; i < self.traces.count; i++)
		if (self.traces.items[i] && self.traces.items[i]->file->incomplete)
			self.losses.damaged = plan->tables->traces[i];
	table_losses_merge(losses, &self.losses);
	plan->skips_events = false;
	plan->rows_to_pass = self.must_start_again ? self.event_rows : UINT64_MAX;
	return err;
}

static bool is_wanted(const struct table_request *request, enum column_source source)
{
	for (uint32_t i = 0; i < request->table->column_count; i++)
		if (request->table->columns[i].is_task_name &&
		    request->table->columns[i].source == source)
			return !request->wanted || request->wanted[i];
	return false;
}

static bool may_learn_processes(const struct tables *tables)
{
	for (size_t i = 0; i < tables->trace_count; i++)
		if (catalog_format_by_name(tables->traces[i]->catalog, "task", "task_newtask"))
			return true;
	return false;
}

/* A filter may depend on names and on the event before, so a scan with one reads all. */
static bool can_skip_events(const struct tables *tables, const struct table_request *request)
{
	const struct selection_options *filters = tables->options.filters;

	return request->table && !request->table->derived &&
	       !(filters && (filters->filters.count || filters->tasks.count)) &&
	       (request->conditions.ts.from || request->conditions.cpus ||
		cpu_set_count(&tables->options.cpus));
}

struct error *tables_scan(struct tables *tables, const struct table_request *request,
			  const struct table_consumer *consumer, void *self,
			  struct table_losses *losses)
{
	struct table_scan plan = { tables, request, consumer, self,
				   .skips_events = can_skip_events(tables, request) };

	if (plan.skips_events) {
		plan.checks_comms = is_wanted(request, FROM_STRING);
		plan.checks_tgids = is_wanted(request, FROM_INT32) && may_learn_processes(tables);
	}
	do
		TRY(attempt(&plan, losses));
	while (plan.rows_to_pass != UINT64_MAX);
	return NULL;
}
