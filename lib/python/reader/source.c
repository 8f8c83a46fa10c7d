// SPDX-License-Identifier: MIT
/* Open traces, and the rows and columns that are chosen from one of their tables. */
#include "python/reader/reader.h"

#include <sys/stat.h>

#include "base/nearest.h"

/*
 * For the calls of tables.h, and for taking warnings. All sources share it, so that fork() can wait
 * for it: a child would never see another thread release it. Its holder never waits for the GIL.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_sources(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_sources(void)
{
	pthread_mutex_unlock(&lock);
}

bool sources_init(void)
{
	return !pthread_atfork(lock_sources, unlock_sources, unlock_sources);
}

struct source *source_create(bool allows_damage)
{
	struct source *source = malloc(sizeof(*source));

	if (!source)
		return NULL;
	*source = (struct source){ 1, allows_damage };
	warnings_init(&source->warnings);
	return source;
}

void source_put(struct source *source)
{
	if (!source || --source->users)
		return;
	tables_free(source->tables);
	trace_list_close(&source->traces);
	warnings_release(&source->warnings);
	free(source);
}

struct error *source_add_file(struct source *source, const char *path)
{
	const struct notifier *notifier = &source->warnings.notifier;
	struct stat status;

	/* For IsADirectoryError; the library calls this a mistake of usage. */
	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return error_coded(EISDIR, "this is a directory; name the trace file in it");
	TRY(trace_list_open(&source->traces, path, &(struct correction_options){ 0 }, notifier));
	return trace_need_events(source->traces.items[source->traces.count - 1], notifier);
}

struct error *source_make_tables(struct source *source, bool align)
{
	if (!source->traces.count)
		return error_refusal(EINVAL, "name at least one trace to open");
	TRY(tables_create(source->traces.items, source->traces.count,
			  &(struct tables_options){ ALL_TIME, align }, &source->tables));
	return source_check_whole(source, &(struct table_losses){ 0 }, &source->warnings.notifier);
}

struct error *source_check_whole(struct source *source, const struct table_losses *losses,
				 const struct notifier *notifier)
{
	lock_sources();

	struct error *damage = tables_check_whole(source->tables, losses, notifier);

	unlock_sources();
	if (!source->allows_damage)
		return error_advise(damage, "open it with allow_damage=True to read what is left");
	warn_if_failed(notifier, damage);
	return NULL;
}

/* Python shows a warning once for each text and place, so the text must say which file it is. */
static void add_warning(const struct source *source, const char *line, size_t len,
			struct buf *lines)
{
	const struct trace_list *traces = &source->traces;

	if (source->tables && !traces_have_several_files(traces->items, traces->count)) {
		const char *path = traces->items[0]->file->path;

		if (!memmem(line, len, path, strlen(path)))
			buf_printf(lines, "%s: ", path);
	}
	buf_append(lines, line, len);
}

static void take_warnings(const struct source *source, struct warnings *warnings, size_t *taken,
			  const char *known, struct buf *lines)
{
	const char *text = warnings_text(warnings);

	for (const char *end; *taken < strlen(text) && (end = strchr(text + *taken, '\n'));) {
		const char *line = text + *taken;
		size_t len = end + 1 - line;

		if (!memmem(known, strlen(known), line, len))
			add_warning(source, line, len, lines);
		*taken += len;
	}
}

void source_take_warnings(struct source *source, struct buf *lines)
{
	lock_sources();
	take_warnings(source, &source->warnings, &source->warned, "", lines);
	unlock_sources();
}

void source_take_other_warnings(struct source *source, struct warnings *warnings, size_t *taken,
				struct buf *lines)
{
	lock_sources();
	take_warnings(source, warnings, taken, warnings_text(&source->warnings), lines);
	unlock_sources();
}

struct view *view_create(struct source *source)
{
	struct view *view = malloc(sizeof(*view));

	if (!view)
		return NULL;
	*view = (struct view){ 1, source, .conditions.ts = ALL_TIME };
	source->users++;
	return view;
}

void view_put(struct view *view)
{
	if (!view || --view->users)
		return;
	source_put(view->source);
	free(view->columns.places.items);
	free(view->wanted);
	map_release(&view->pids);
	free(view);
}

struct error *view_set_table(struct view *view, const char *name)
{
	struct source *source = view->source;
	struct table *table;
	auto_error struct error *unknown = tables_find(source->tables, name, &table);

	if (unknown && error_kind(unknown) == ERR_USAGE)
		return error_refusal(ENOKEY, "%s", error_message(unknown));
	TRY(take_ptr(&unknown));
	lock_sources();

	struct error *err = table_describe(source->tables, table);

	unlock_sources();
	TRY(err);
	view->columns.table = table;
	view->wanted = calloc(table->column_count, sizeof(*view->wanted));
	return view->wanted ? NULL : error_nomem();
}

static struct error *add_place(struct view *view, uint32_t place)
{
	if (view->wanted[place])
		return error_new(ERR_USAGE, "columns has '%s' twice",
				 view->columns.table->columns[place].name);
	view->wanted[place] = true;
	return array_append(&view->columns.places, place);
}

struct error *view_add_column(struct view *view, const char *name)
{
	const struct table *table = view->columns.table;
	struct nearest nearest = { .typed = name };

	for (uint32_t i = 0; i < table->column_count; i++) {
		if (!strcasecmp(table->columns[i].name, name))
			return add_place(view, i);
		nearest_offer(&nearest, table->columns[i].name);
	}
	return nearest_advise(&nearest, error_refusal(ENOKEY, "the table %s has no column '%s'",
						      table->name, name));
}

static struct error *need_column(const struct table *table, enum column_condition condition,
				 const char *name)
{
	for (uint32_t i = 0; i < table->column_count; i++)
		if (table->columns[i].condition == condition)
			return NULL;
	return error_new(ERR_USAGE, "the rows of the table %s cannot be chosen by %s", table->name,
			 name);
}

struct error *view_finish(struct view *view)
{
	const struct table *table = view->columns.table;
	const struct table_conditions *conditions = &view->conditions;

	if (conditions->ts.to != UINT64_MAX)
		TRY(need_column(table, CONDITION_TS, "time"));
	if (conditions->cpus)
		TRY(need_column(table, CONDITION_CPU, "CPU"));
	if (conditions->pids)
		TRY(need_column(table, CONDITION_PID, "pid"));
	if (view->columns.places.count)
		return NULL;
	for (uint32_t i = 0; i < table->column_count; i++)
		TRY(add_place(view, i));
	return NULL;
}
