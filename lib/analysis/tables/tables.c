// SPDX-License-Identifier: MIT
/* The list of tables, and their names. */
#include "analysis/tables/rows.h"
#include "base/nearest.h"
#include "base/utf8.h"

static const struct derived_table *const derived_tables[] = {
	&thread_state_table, &slice_table, &task_table, &counter_table, &sample_table, &loss_table,
};

/* As SQL compares names. */
static const char *fold_case(const char *name, struct buf *out)
{
	out->len = 0;
	for (; *name; name++)
		buf_putc(out, (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name));
	return buf_string(out);
}

static void *get_by_name(const struct strmap *map, const char *name, struct buf *scratch)
{
	const char *folded = fold_case(name, scratch);

	return strmap_get(map, folded, strlen(folded));
}

static struct error *add_by_name(struct tables *tables, struct strmap *map, const char *name,
				 void *value)
{
	auto_buf struct buf folded = { 0 };
	const char *text = fold_case(name, &folded);
	const char *key = arena_string(&tables->arena, text, strlen(text));

	TRY(buf_check(&folded));
	return key ? strmap_add(map, key, strlen(key), value) : error_nomem();
}

static struct error *add_table(struct tables *tables, struct table model, struct table **out)
{
	*out = arena_alloc(&tables->arena, sizeof(**out));
	if (!*out || !model.name)
		return error_nomem();
	model.index = tables->list.count;
	**out = model;
	TRY(array_append(&tables->list, *out));
	return add_by_name(tables, &tables->by_name, model.name, *out);
}

/* The first event of a name, and whether something else has that name too. */
struct name_use {
	const struct event_format *format; /* NULL for a derived table */
	bool is_shared;
};

static bool is_same_event(const struct event_format *one, const struct event_format *other)
{
	return one && other && !strcmp(one->name, other->name) &&
	       !strcmp(one->system, other->system);
}

static struct error *note_use(struct tables *tables, struct strmap *uses, const char *name,
			      const struct event_format *format)
{
	auto_buf struct buf scratch = { 0 };
	struct name_use *use = get_by_name(uses, name, &scratch);

	if (use) {
		use->is_shared |= !is_same_event(use->format, format);
		return NULL;
	}
	use = arena_alloc(&tables->arena, sizeof(*use));
	if (!use)
		return error_nomem();
	use->format = format;
	return add_by_name(tables, uses, name, use);
}

/* The table has the event's name; or SYSTEM_NAME, if two things have that; or then a number too. */
static struct error *find_event_table(struct tables *tables, const struct strmap *uses,
				      const struct event_format *format, struct table **out)
{
	auto_buf struct buf name = { 0 };
	auto_buf struct buf scratch = { 0 };
	const struct name_use *use = get_by_name(uses, format->name, &scratch);

	if (!use || use->is_shared || !*format->name) {
		buf_append_utf8(&name, format->system, strlen(format->system));
		buf_putc(&name, '_');
	}
	buf_append_utf8(&name, format->name, strlen(format->name));
	while ((*out = get_by_name(&tables->by_name, buf_string(&name), &scratch))) {
		if (!(*out)->derived && is_same_event((*out)->layouts->format, format))
			return NULL;
		buf_printf(&name, "_%u", format->id);
		TRY(buf_check(&name));
	}
	TRY(buf_check(&name));
	TRY(buf_check(&scratch));
	return add_table(tables,
			 (struct table){ arena_string(&tables->arena, buf_string(&name), name.len),
					 format->system },
			 out);
}

static struct error *add_layout(struct tables *tables, const struct strmap *uses, size_t index,
				const struct event_format *format, struct event_layout **out)
{
	struct table *table;

	*out = arena_alloc(&tables->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	TRY(find_event_table(tables, uses, format, &table));
	**out = (struct event_layout){ NULL, table, format, index };
	*(table->layouts ? &table->last_layout->next : &table->layouts) = *out;
	table->last_layout = *out;
	return NULL;
}

static struct error *add_file(struct tables *tables, const struct strmap *uses, size_t index)
{
	const struct catalog *catalog = tables->traces[index]->catalog;
	struct table_file *file = &tables->files[index];
	const struct event_format *unknown;
	struct event_layout *layout;
	size_t count;
	const struct event_format *const *formats = catalog_formats(catalog, &count);

	for (size_t i = 0; i < count; i++) {
		if (catalog_format_by_id(catalog, formats[i]->id) != formats[i])
			continue;
		TRY(add_layout(tables, uses, index, formats[i], &layout));
		TRY(map_put(&file->layouts, formats[i]->id, layout));
	}
	TRY(unknown_event_format(&tables->arena, catalog_abi(catalog), &unknown));
	return add_layout(tables, uses, index, unknown, &file->unknown);
}

static struct error *add_tables(struct tables *tables)
{
	__attribute__((cleanup(strmap_release))) struct strmap uses = { 0 };
	const struct event_format *unknown;
	struct table *table;

	for (size_t i = 0; i < ARRAY_SIZE(derived_tables); i++) {
		const struct derived_table *derived = derived_tables[i];

		TRY(note_use(tables, &uses, derived->name, NULL));
		TRY(add_table(tables,
			      (struct table){ derived->name, NULL, derived->about, derived->source,
					      .derived = derived },
			      &table));
	}
	TRY(unknown_event_format(&tables->arena, catalog_abi(tables->traces[0]->catalog),
				 &unknown));
	TRY(note_use(tables, &uses, unknown->name, unknown));
	for (size_t i = 0, count; i < tables->trace_count; i++) {
		const struct event_format *const *formats =
			catalog_formats(tables->traces[i]->catalog, &count);

		for (size_t n = 0; n < count; n++)
			TRY(note_use(tables, &uses, formats[n]->name, formats[n]));
	}
	for (size_t i = 0; i < tables->trace_count; i++)
		TRY(add_file(tables, &uses, i));
	return NULL;
}

struct error *tables_create(struct trace *const *traces, size_t count,
			    const struct tables_options *options, struct tables **out)
{
	scoped(tables) struct tables *tables = malloc(sizeof(*tables));

	if (!tables)
		return error_nomem();
	*tables = (struct tables){ traces, count, *options, calloc(count, sizeof(*tables->files)) };
	if (!tables->files)
		return error_nomem();
	tables->has_file_column = traces_have_several_files(traces, count);
	TRY(add_tables(tables));
	*out = take_ptr(&tables);
	return NULL;
}

bool tables_are_narrowed(const struct tables *tables)
{
	const struct tables_options *options = &tables->options;

	return options->window.from || options->window.to != UINT64_MAX ||
	       cpu_set_count(&options->cpus) ||
	       (options->filters && selection_may_hide(options->filters));
}

void tables_free(struct tables *tables)
{
	if (!tables)
		return;
	array_for_each(table, &tables->list)
		for (struct event_layout *at = (*table)->layouts; at; at = at->next)
			typed_fields_free(at->fields);
	for (size_t i = 0; tables->files && i < tables->trace_count; i++)
		map_release(&tables->files[i].layouts);
	free(tables->files);
	free((void *)tables->list.items);
	strmap_release(&tables->by_name);
	arena_release(&tables->arena);
	free(tables);
}

struct table *const *tables_list(const struct tables *tables, size_t *count)
{
	*count = tables->list.count;
	return tables->list.items;
}

struct error *tables_find(const struct tables *tables, const char *name, struct table **out)
{
	auto_buf struct buf scratch = { 0 };
	struct nearest nearest = { .typed = name };

	*out = get_by_name(&tables->by_name, name, &scratch);
	if (*out)
		return NULL;
	TRY(buf_check(&scratch));
	array_for_each(table, &tables->list)
		nearest_offer(&nearest, (*table)->name);
	return nearest_advise(&nearest, error_new(ERR_USAGE, "the trace has no table '%s'", name));
}

void tables_add_file_column(struct tables *tables)
{
	tables->has_file_column = true;
}

struct error *table_describe(struct tables *tables, struct table *table)
{
	const struct derived_table *derived = table->derived;
	auto_free struct column *of_events = NULL;
	uint32_t count = derived ? derived->column_count : 0;

	if (table->columns)
		return NULL;
	if (!derived)
		TRY(describe_event_table(tables, table, &of_events, &count));

	struct column *columns = arena_alloc(&tables->arena, (count + 1) * sizeof(*columns));

	if (!columns)
		return error_nomem();
	memcpy(columns, derived ? derived->columns : of_events, count * sizeof(*columns));
	if (tables->has_file_column)
		columns[count++] = (struct column){ "file", COLUMN_TEXT, .source = FROM_FILE };
	table->columns = columns;
	table->column_count = count;
	return NULL;
}

const char *const cut_words[CUT_REASONS] = {
	[CUT_LOSS] = "loss",	     [CUT_UNSURE] = "unsure", [CUT_NO_END] = "no end",
	[CUT_NO_BEGIN] = "no begin", [CUT_OPEN] = "open",
};

const char *cut_word(uint32_t flags)
{
	if (likely(!flags))
		return NULL;
	if (flags & INTERVAL_CROSSES_GAP)
		return cut_words[CUT_LOSS];
	if (flags & INTERVAL_UNCERTAIN)
		return cut_words[CUT_UNSURE];
	if (flags & INTERVAL_NO_END)
		return cut_words[CUT_NO_END];
	return cut_words[flags & INTERVAL_NO_BEGIN ? CUT_NO_BEGIN : CUT_OPEN];
}
